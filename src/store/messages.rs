//! The inbox's messages and their encoding.

use serde::{Deserialize, Serialize};

use super::{DailyTotal, Vote};
use crate::base::day::Day;
use crate::catalog::{DocumentIndex, check_stored_id};
use crate::ingest::{ExperimentId, ExperimentStep, HashedAddress, Outcome, Visitor};
use crate::recommend::UserBucket;

/// Stored with postcard, which numbers variants and fields by position. Variants can be added at
/// the end. Any other change needs a new [`MessageBatch::FORMAT`] and a conversion in `upgrade`.
#[derive(Debug, Serialize, Deserialize)]
pub enum InboxMessage<'a> {
    Event {
        session: i64,
        day: Day,
        document: &'a str,
    },
    /// The visitor clicked a link in the widget.
    Click {
        visitor: Visitor,
        at: i64,
        document: DocumentIndex,
    },
    Count {
        day: Day,
        total: &'a str,
        amount: u64,
    },
    Vote(Vote),
    /// `at` is in Unix milliseconds.
    View {
        visitor: Visitor,
        at: i64,
        document: &'a str,
        title: Option<&'a str>,
        contributor: Option<UserBucket>,
    },
    /// Counts a record as opened from a box.
    BoxClick(DocumentIndex),
    ExperimentStep {
        subnet: HashedAddress,
        experiment: ExperimentId,
        step: ExperimentStep,
    },
    /// An outcome on a work with these `editions`, to count if it followed a click on one.
    Outcome {
        visitor: Visitor,
        at: i64,
        outcome: Outcome,
        editions: Vec<DocumentIndex>,
    },
}

impl InboxMessage<'_> {
    /// Whether the values are in range. Corrupt bytes can decode to values that no request could send.
    fn is_valid(&self) -> bool {
        let is_day = |day: Day| (Day::MIN..=Day::MAX).contains(&day);
        let is_time = |at: i64| (0..=i64::from(Day::MAX.0) * 86_400_000).contains(&at);
        match *self {
            Self::Event { day, document, .. } => is_day(day) && check_stored_id(document).is_ok(),
            Self::View { visitor, at, document, title, .. } => {
                let is_text = title.is_none_or(|title| !title.contains('\0'));
                is_day(visitor.address.day) && is_time(at) && check_stored_id(document).is_ok() && is_text
            }
            Self::Click { visitor, at, .. } | Self::Outcome { visitor, at, .. } => {
                is_day(visitor.address.day) && is_time(at)
            }
            Self::Count { day, total, amount } => {
                is_day(day) && check_stored_id(total).is_ok() && amount <= u32::MAX.into()
            }
            Self::ExperimentStep { subnet, .. } => is_day(subnet.day),
            Self::Vote(_) | Self::BoxClick(_) => true,
        }
    }
}

/// A sequence of encoded messages.
#[derive(Debug, Default)]
pub struct MessageBatch {
    pub(super) payload: Vec<u8>,
    pub(super) message_count: u32,
}

impl MessageBatch {
    pub(super) const FORMAT: i16 = 2;

    pub fn with_capacity(bytes: usize) -> Self {
        Self { payload: Vec::with_capacity(bytes), message_count: 0 }
    }

    pub fn push(&mut self, message: &InboxMessage) {
        postcard::to_extend(message, &mut self.payload).expect("a message has no part that can fail to encode");
        self.message_count += 1;
    }

    /// Appends a message that adds `amount` to today's `total`.
    pub fn push_total(&mut self, total: DailyTotal, amount: u64) {
        self.push(&InboxMessage::Count { day: Day::today(), total: &total.name(), amount });
    }

    pub fn append(&mut self, other: &Self) {
        self.payload.extend_from_slice(&other.payload);
        self.message_count += other.message_count;
    }

    pub fn byte_count(&self) -> usize {
        self.payload.len()
    }

    pub fn len(&self) -> u32 {
        self.message_count
    }

    pub fn is_empty(&self) -> bool {
        self.message_count == 0
    }

    /// Appends the messages of a stored row. If any is invalid, appends none and returns the reason.
    pub(super) fn append_stored(&mut self, format: i16, message_count: i32, payload: &[u8]) -> Result<(), String> {
        if format != Self::FORMAT {
            return Err(format!("its format is version {format}, which this release does not know"));
        }
        let mut rest = payload;
        for number in 1..=message_count {
            let message: InboxMessage;
            (message, rest) = postcard::take_from_bytes(rest)
                .map_err(|error| format!("message {number} cannot be decoded ({error})"))?;
            if !message.is_valid() {
                return Err(format!("message {number} has an id, time or amount that is out of range"));
            }
        }
        if !rest.is_empty() || message_count < 0 {
            return Err(format!("it does not end after its {message_count} messages"));
        }
        self.payload.extend_from_slice(payload);
        self.message_count += message_count as u32;
        Ok(())
    }

    pub fn messages(&self) -> impl Iterator<Item = InboxMessage<'_>> {
        let mut rest = &self.payload[..];
        (0..self.message_count).map(move |_| {
            let message;
            (message, rest) = postcard::take_from_bytes(rest).expect("the payload was validated when it was appended");
            message
        })
    }
}
