//! Typed indexes and vectors, so that an index of one kind cannot address a vector of another.

use std::fmt::Debug;
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

use super::prefetch::prefetch;

/// A dense, zero-based `u32` index.
pub trait Idx: bytemuck::Pod + Ord + Hash + Debug + Send + Sync {
    #[inline]
    fn new(index: usize) -> Self {
        bytemuck::cast(index as u32)
    }

    #[inline]
    fn index(self) -> usize {
        bytemuck::cast::<Self, u32>(self) as usize
    }

    /// Returns the indexes `0..count`.
    fn range(count: usize) -> impl ExactSizeIterator<Item = Self> + DoubleEndedIterator + Clone {
        (0..count).map(Self::new)
    }
}

/// For indexes that are local to one function or file.
impl Idx for u32 {}

/// A `Vec<T>` indexed by `N`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexVec<N, T>(Vec<T>, PhantomData<N>);

impl<N: Idx, T> IndexVec<N, T> {
    pub fn filled(count: usize, value: T) -> Self
    where
        T: Clone,
    {
        vec![value; count].into()
    }

    #[inline]
    pub fn get(&self, index: N) -> Option<&T> {
        self.0.get(index.index())
    }

    #[inline]
    pub fn prefetch(&self, index: N) {
        prefetch(self.0.as_ptr().wrapping_add(index.index()));
    }

    #[inline]
    pub fn push(&mut self, value: T) -> N {
        self.0.push(value);
        N::new(self.0.len() - 1)
    }

    /// Returns the value at `index`, first extending the vector with defaults if it is too short.
    pub fn get_or_grow(&mut self, index: N) -> &mut T
    where
        T: Default,
    {
        if self.0.len() <= index.index() {
            self.0.resize_with(index.index() + 1, T::default);
        }
        &mut self[index]
    }

    pub fn iter_enumerated(&self) -> impl Iterator<Item = (N, &T)> + Clone {
        N::range(self.0.len()).zip(&self.0)
    }
}

impl<N, T> Default for IndexVec<N, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<N, T> From<Vec<T>> for IndexVec<N, T> {
    fn from(values: Vec<T>) -> Self {
        Self(values, PhantomData)
    }
}

impl<N, T> FromIterator<T> for IndexVec<N, T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<N, T> Deref for IndexVec<N, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<N, T> DerefMut for IndexVec<N, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<N: Idx, T> Index<N> for IndexVec<N, T> {
    type Output = T;

    #[inline]
    fn index(&self, index: N) -> &T {
        &self.0[index.index()]
    }
}

impl<N: Idx, T> IndexMut<N> for IndexVec<N, T> {
    #[inline]
    fn index_mut(&mut self, index: N) -> &mut T {
        &mut self.0[index.index()]
    }
}
