"""The files that hold RF frames and their masks. No reader here opens any file but the one it is given."""
