"""The tables, figures and HTML page of a report, built from run directories."""
