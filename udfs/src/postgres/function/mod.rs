//! PostgreSQL's scalar functions and operators.
