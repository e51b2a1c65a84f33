"""The dependencies of a result other than its settings: code, files and library versions."""
