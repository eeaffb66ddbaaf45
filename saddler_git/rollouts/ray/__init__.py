"""`run.executor: ray`: run rollouts on the nodes of an existing Ray cluster."""
