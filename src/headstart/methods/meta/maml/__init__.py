"""Model-agnostic meta-learning (Finn, Abbeel and Levine, 2017) of a policy's initial parameters."""
