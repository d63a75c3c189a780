"""Bad input: `fuzz` damages sound files at random, and `limits` goes just past each stated limit."""
