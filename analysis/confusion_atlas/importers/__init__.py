"""Reading users' tables, matrices, arrays and other tools' logs."""
