"""The option-critic architecture (Bacon, Harb and Precup 2017), which trains options while it uses them."""
