"""Resolution of user input into a complete, validated experiment config."""
