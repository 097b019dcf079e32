use foldhash::HashMap;

use super::DocumentIndex;

/// The records that the catalogue has merged into others.
#[derive(Debug, Clone, Default)]
pub struct MergeMap {
    merged_into: HashMap<DocumentIndex, DocumentIndex>,
}

impl MergeMap {
    pub fn set(&mut self, document: DocumentIndex, successor: Option<DocumentIndex>) {
        match successor {
            Some(successor) => self.merged_into.insert(document, successor),
            None => self.merged_into.remove(&document),
        };
    }

    /// Returns the documents that were merged into others.
    pub fn merged_documents(&self) -> impl Iterator<Item = DocumentIndex> {
        self.merged_into.keys().copied()
    }

    /// Follows merges from `document` to the end of the chain.
    #[inline]
    pub fn successor(&self, mut document: DocumentIndex) -> DocumentIndex {
        // Stored merges have no cycle, but the cache can contain one temporarily while it applies a change.
        for _ in 0..self.merged_into.len() {
            match self.merged_into.get(&document) {
                Some(&successor) => document = successor,
                None => break,
            }
        }
        document
    }

    /// Points every merge at the end of its chain, so that resolving takes one step. The error is a document on a
    /// cycle.
    pub fn flatten(&mut self) -> Result<(), DocumentIndex> {
        let mut chain = Vec::new();
        for mut end in self.merged_into.keys().copied().collect::<Vec<_>>() {
            while let Some(&successor) = self.merged_into.get(&end) {
                if chain.len() > self.merged_into.len() {
                    return Err(end);
                }
                chain.push(end);
                end = successor;
            }
            self.merged_into.extend(chain.drain(..).map(|document| (document, end)));
        }
        Ok(())
    }
}
