"""Methods that select the macros that compress the demonstrations best."""
