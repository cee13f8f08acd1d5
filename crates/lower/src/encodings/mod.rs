//! Records to any target's bit-field encodings.
