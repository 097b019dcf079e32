//! sqlx encoding and decoding for the crate's newtypes.

use chrono::NaiveDate;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueRef};
use sqlx::{Decode, Encode, Postgres, Type};

use crate::base::day::Day;
use crate::base::index_vec::Idx;
use crate::catalog::DocumentIndex;
use crate::recommend::{Attribution, UserBucket};

macro_rules! impl_column_type {
    ($rust_type:ty, $column:ty, $encode:expr, $decode:expr) => {
        impl Type<Postgres> for $rust_type {
            fn type_info() -> PgTypeInfo {
                <$column as Type<Postgres>>::type_info()
            }
        }

        impl PgHasArrayType for $rust_type {
            fn array_type_info() -> PgTypeInfo {
                <$column>::array_type_info()
            }
        }

        impl Encode<'_, Postgres> for $rust_type {
            fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
                <$column as Encode<Postgres>>::encode($encode(*self), buffer)
            }
        }

        impl Decode<'_, Postgres> for $rust_type {
            fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
                <$column as Decode<Postgres>>::decode(value).map($decode)?.ok_or("the value is out of range".into())
            }
        }
    };
}

impl_column_type!(DocumentIndex, i32, |document: DocumentIndex| document.index() as i32, |index| Some(
    DocumentIndex::new(index as usize)
));
impl_column_type!(UserBucket, i16, |contributor: UserBucket| contributor.code() as i16, |code| UserBucket::from_code(
    code as usize
));
impl_column_type!(Attribution, i16, Attribution::code, Attribution::from_code);
impl_column_type!(Day, NaiveDate, Day::date, |date| Some(Day::from(date)));

/// Returns a sorted copy of `values`. Index lookups are faster in key order.
pub fn to_sorted<T: Ord + Copy>(values: &[T]) -> Vec<T> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable();
    sorted
}
