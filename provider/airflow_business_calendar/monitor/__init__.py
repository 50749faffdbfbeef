"""What watches gates from outside their DAGs. ``recovery`` plans in plain Python, and ``recovery_dag`` runs it."""
