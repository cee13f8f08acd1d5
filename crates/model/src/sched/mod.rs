//! Scheduling models.
