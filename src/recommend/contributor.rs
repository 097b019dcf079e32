//! Prevents any one address, signed-in user or borrower from creating a pair, without identifying them.

use serde::{Deserialize, Serialize};

/// The hash bucket of whoever contributed a basket. A quarter of all readers share each bucket.
///
/// Codes below [`Self::BUCKET_COUNT`] are the bucket of an address or of a borrower. The others are for
/// signed-in visits, and combine the user's bucket with the address's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct UserBucket(u8);

impl UserBucket {
    pub const BUCKET_COUNT: usize = 4;
    pub const CODE_COUNT: usize = Self::BUCKET_COUNT * (1 + Self::BUCKET_COUNT);

    pub fn from_hash(hash: u64) -> Self {
        Self(hash as u8 % Self::BUCKET_COUNT as u8)
    }

    /// Returns `None` if `code` is not below [`Self::CODE_COUNT`].
    #[inline]
    pub fn from_code(code: usize) -> Option<Self> {
        (code < Self::CODE_COUNT).then_some(Self(code as u8))
    }

    /// The contributor of a visit that this user made from `address`.
    pub fn signed_in_at(self, address: Self) -> Self {
        let [user, address] = [self, address].map(|contributor| contributor.code() % Self::BUCKET_COUNT);
        Self((Self::BUCKET_COUNT * (1 + address) + user) as u8)
    }

    #[inline]
    pub fn code(self) -> usize {
        usize::from(self.0) % Self::CODE_COUNT
    }

    pub fn is_signed_in(self) -> bool {
        self.code() >= Self::BUCKET_COUNT
    }

    /// The length of a counter array that this code can index. Without signed-in visits, arrays stay short.
    pub fn code_count(self) -> usize {
        if self.is_signed_in() { Self::CODE_COUNT } else { Self::BUCKET_COUNT }
    }
}

/// A stored basket's contributor, and whether the cap applies to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attribution {
    Capped(UserBucket),
    /// This is the person's only basket, so a cap could only lose true pairs. The bucket is kept for
    /// when a later import may hold the same person.
    OnlyBasket(UserBucket),
}

impl Attribution {
    /// Decodes the value of the column `baskets.contributor`, or of an exported session id.
    pub fn from_code(code: i16) -> Option<Self> {
        match usize::try_from(code) {
            Ok(code) => UserBucket::from_code(code).map(Self::Capped),
            Err(_) => {
                let bucket = usize::try_from(code + UserBucket::BUCKET_COUNT as i16).ok()?;
                UserBucket::from_code(bucket).map(Self::OnlyBasket)
            }
        }
    }

    pub fn code(self) -> i16 {
        match self {
            Self::Capped(contributor) => contributor.code() as i16,
            Self::OnlyBasket(contributor) => contributor.code() as i16 - UserBucket::BUCKET_COUNT as i16,
        }
    }

    pub fn contributor(self) -> UserBucket {
        let (Self::Capped(contributor) | Self::OnlyBasket(contributor)) = self;
        contributor
    }

    pub fn capped(self) -> Option<UserBucket> {
        match self {
            Self::Capped(contributor) => Some(contributor),
            Self::OnlyBasket(_) => None,
        }
    }
}

/// The largest set of baskets that could all be one person's.
#[derive(Debug, Clone, Copy)]
pub struct LargestGroup {
    /// Bit `i` is set if the baskets with contributor code `i` are in the group.
    code_mask: u32,
    pub basket_count: u32,
}

impl LargestGroup {
    /// `counts` holds the number of baskets for each contributor code.
    ///
    /// One person's baskets either share the user's bucket, from any address, or are an address's
    /// anonymous visits together with one user's visits from that address.
    #[inline]
    pub fn find(counts: &[u32]) -> Self {
        const BUCKETS: usize = UserBucket::BUCKET_COUNT;
        let mut largest = Self { code_mask: 0, basket_count: 0 };
        let mut consider = |code_mask: u32, basket_count: u32| {
            if basket_count > largest.basket_count {
                largest = Self { code_mask, basket_count };
            }
        };
        for user in 0..BUCKETS {
            let codes = (user..counts.len()).step_by(BUCKETS);
            consider(codes.clone().map(|code| 1 << code).sum(), codes.map(|code| counts[code]).sum());
        }
        for code in BUCKETS..counts.len() {
            let address = code / BUCKETS - 1;
            consider(1 << address | 1 << code, counts[address] + counts[code]);
        }
        largest
    }

    #[inline]
    pub fn contains(self, code: usize) -> bool {
        self.code_mask & (1 << code) != 0
    }

    /// Returns how many of the group's baskets do not count, of `total` baskets with or without a contributor.
    ///
    /// The group is capped at `2 * others + 1`. So one contributor's baskets alone count as one, which is
    /// below any support floor. Different readers spread over the buckets, and seldom reach the cap.
    #[inline]
    pub fn excess(self, total: u32) -> u32 {
        self.basket_count.saturating_sub((total - self.basket_count).saturating_mul(2).saturating_add(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capped_count(contributors: &[UserBucket]) -> u32 {
        let mut counts = [0; UserBucket::CODE_COUNT];
        contributors.iter().for_each(|contributor| counts[contributor.code()] += 1);
        contributors.len() as u32 - LargestGroup::find(&counts).excess(contributors.len() as u32)
    }

    #[test]
    fn one_person_counts_once_whether_signed_in_or_not() {
        for hashes in 0..64 {
            let [user, home, office] = [hashes, hashes >> 2, hashes >> 4].map(UserBucket::from_hash);
            let (at_home, at_office) = (user.signed_in_at(home), user.signed_in_at(office));
            assert_eq!(capped_count(&[home, at_home, at_home]), 1);
            assert_eq!(capped_count(&[home, home, at_home]), 1);
            assert_eq!(capped_count(&[user, at_home, at_office]), 1);
        }
    }

    #[test]
    fn users_behind_one_proxy_count_in_full_beside_its_anonymous_visits() {
        let proxy = UserBucket::from_hash(0);
        let users = (0..40).map(|hash| UserBucket::from_hash(hash).signed_in_at(proxy));
        assert_eq!(capped_count(&users.chain([proxy]).collect::<Vec<_>>()), 41);
    }

    #[test]
    fn attribution_codes_round_trip() {
        assert!((-4..20).all(|code| Attribution::from_code(code).map(Attribution::code) == Some(code)));
        assert_eq!([-5, 20].map(Attribution::from_code), [None; 2]);
    }
}
