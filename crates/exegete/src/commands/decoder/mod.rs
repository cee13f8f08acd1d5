//! The decoder back ends of `tblgen`.
