"""The web application and the command line."""

import gc

# At its usual pace, the collector takes a fifth of a start-up, and of deriving a trial's calls.
gc.set_threshold(20_000)
