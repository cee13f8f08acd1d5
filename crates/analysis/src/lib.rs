//! Compares measurements with a scheduling model, and fixes the model.
