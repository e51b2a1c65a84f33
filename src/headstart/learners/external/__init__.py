"""The route for learners that own their training loop and step a Gymnasium environment."""
