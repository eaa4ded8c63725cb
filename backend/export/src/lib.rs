//! Turns a session's records into Markdown and ATIF, and ATIF into records.
