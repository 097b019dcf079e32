use std::sync::LazyLock;

use crate::base::day::Day;
use crate::catalog::{Field, RecordPatch, find_year};

pub struct Book {
    /// Its one-based position in the list. Its id is `b` and this number.
    pub number: usize,
    pub id: String,
    pub title: &'static str,
    pub author: &'static str,
    /// Of first publication, or about when it was written.
    pub date: &'static str,
    pub subject: &'static str,
    /// The subject's index in the list.
    pub subject_index: usize,
    pub format: &'static str,
    pub class_mark: String,
    /// Its number, if its subject is a series.
    pub volume: Option<usize>,
    /// A new acquisition, which no generated session holds.
    pub is_new: bool,
}

impl Book {
    pub fn to_patch(&self) -> RecordPatch {
        let year = find_year(self.date).unwrap_or_default();
        // Every sixth book came in the last month, so that the list of new titles is never empty.
        let age_days = if self.is_new {
            1
        } else if self.number.is_multiple_of(6) {
            2 + self.number as i32 / 6
        } else {
            400
        };
        let fields = [
            (Field::Title, self.title.into()),
            (Field::Author, self.author.into()),
            (Field::Year, year.into()),
            (Field::Subjects, self.subject.into()),
            (Field::Format, self.format.into()),
            (Field::ClassMark, self.class_mark.clone()),
            (Field::Series, self.volume.map_or_default(|_| self.subject.into())),
            (Field::SeriesNumber, self.volume.map_or_default(|number| number.to_string())),
            (Field::Added, Day::today().add_days(-age_days).to_string()),
        ];
        RecordPatch { id: self.id.clone(), fields: fields.into(), ..RecordPatch::default() }
    }
}

pub fn find_book(id: &str) -> Option<&'static Book> {
    all_books().iter().find(|book| book.id == id)
}

/// `books.txt` has a paragraph for each subject: a line with its name, its Dewey class and perhaps `series`, then
/// its books, the most viewed first.
/// A fourth column marks a book as `new`, or gives the format of a further edition.
pub fn all_books() -> &'static [Book] {
    static BOOKS: LazyLock<Vec<Book>> = LazyLock::new(|| {
        let mut books = Vec::new();
        for (subject_index, paragraph) in include_str!("books.txt").split("\n\n").enumerate() {
            let mut lines = paragraph.lines();
            let heading: Vec<_> = lines.next().unwrap_or_default().split(" | ").collect();
            let (subject, class, is_series) = (heading[0], heading[1], heading.len() > 2);
            for (position, line) in (1..).zip(lines) {
                let mut parts = line.split(" | ");
                let mut next = || parts.next().unwrap_or_default();
                let (number, title, author, date, note) = (books.len() + 1, next(), next(), next(), next());
                let format = if matches!(note, "" | "new") { "book" } else { note };
                let cutter: String = author.rsplit(' ').take(1).flat_map(str::chars).take(3).collect();
                let (class_mark, volume) =
                    (format!("{class} {}", cutter.to_uppercase()), is_series.then_some(position));
                books.push(Book {
                    number,
                    id: format!("b{number}"),
                    title,
                    author,
                    date,
                    subject,
                    subject_index,
                    format,
                    class_mark,
                    volume,
                    is_new: note == "new",
                });
            }
        }
        books
    });
    &BOOKS
}
