"""`cases import`: turn production traces into cases."""
