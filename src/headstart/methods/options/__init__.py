"""Methods that produce options: from demonstrations (Garcia 2020), from dynamics, and by option-critic."""
