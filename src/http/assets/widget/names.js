// Turns catalogue headings into names as readers write them.

const MAX_AUTHORS = 3;
const NAME_SUFFIX = /^(Jr|Sr|II|III|IV)\.?$/;
/** Occurs in the names of bodies and in titles of nobility, whose parts must keep their order. */
const NOT_A_PERSON = /&|\/|\p{L}{3}\. \p{L}{3}|\b(and|of|for|und|für|et|Inc|Ltd|LLC|GmbH|Saint|Universit\p{L}+|Librar\p{L}+|Museum)\b/u;
const UNSPACED_NAME = /^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Hangul}]+$/u;

/** Counts the capitalised words that are neither initials nor particles such as "Le". @param {string} part */
const countNameWords = (part) => part.match(/(^| )\p{Lu}[\p{L}\p{M}'’-]{2,}/gu)?.length ?? 0;

/** Returns "Hiromu Arakawa" for "Arakawa, Hiromu, 1973-". @param {string} heading */
const formatName = (heading) => {
  const dates = /[,،]\s*(?:\p{Ll}+\.? |-)?\d.*|\s\d\d[\d.?]*[-–].*/u;
  const hasDates = /\d/.test(heading);
  const undated = heading.replace(/\s*\([^)]*\)/g, "").replace(dates, "");
  // A later clause in lower case is a role, such as "author", unless the whole name is in lower case.
  const clauses = undated.split(/[,،，]/).map((clause) => clause.trim()).filter((clause, index) => clause && !(index > (/^\p{Ll}+,/u.test(heading) ? 1 : 0) && /^\p{Ll}[^\p{Lu}]*$/u.test(clause)));
  const [surname, forename, ...rest] = clauses.map((clause) => clause.replace(/(\p{L}{3})\.$/u, "$1"));
  if (!forename) return surname ?? heading;
  // "Stephen King, Peter Straub" and "J. K. Rowling, Mary GrandPré" are lists.
  const isList = !hasDates && (/\p{Lu}\./u.test(surname) || (countNameWords(surname) > 1 && countNameWords(forename) > 1));
  if (isList || NAME_SUFFIX.test(forename) || NOT_A_PERSON.test(`${surname}, ${forename}`)) return clauses.join(", ");
  if (UNSPACED_NAME.test(surname + forename)) return surname + forename;
  return [forename, surname, ...rest.filter((clause) => NAME_SUFFIX.test(clause))].join(" ").replace(/( d['’]) /, "$1");
};

/** @param {string} authors Headings separated by semicolons. */
export const formatAuthors = (authors) => {
  const names = authors.split(";").filter((heading) => heading.trim());
  return names.slice(0, MAX_AUTHORS).map(formatName).join(", ") + (names.length > MAX_AUTHORS ? ", …" : "");
};
