//! What a BI tool meets: PostgreSQL's dialect, and its catalog.

mod catalog;
mod dialect;
