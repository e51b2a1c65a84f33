"""Code shared by all layers: errors, the settings base class, seeding, hashing and serialization."""
