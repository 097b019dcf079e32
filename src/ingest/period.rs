/// A time range covered by one log or by the widget, in Unix seconds, inclusive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period {
    pub first_second: i64,
    pub last_second: i64,
    /// Fingerprints of the log's lines at those two times, to recognise a re-import.
    pub first_fingerprint: i16,
    pub last_fingerprint: i16,
}

/// Where the views of a [`Period`] came from.
#[derive(Debug, Clone, Copy)]
pub enum PeriodSource<'a> {
    /// The widget and the events API.
    Live,
    /// The logs of the server with this name, which is never empty.
    Log(&'a str),
}
