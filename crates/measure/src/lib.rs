//! Plans, times and reduces instruction measurements.
