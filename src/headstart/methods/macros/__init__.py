"""Methods that extract macros: open-loop action sequences."""
