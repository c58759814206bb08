"""The test protocol of BIRD-CRITIC: one connection, and what its helpers do with it."""
