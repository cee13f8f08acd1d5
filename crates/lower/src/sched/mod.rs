//! Records to scheduling models.
