import assert from "node:assert/strict";
import { test } from "node:test";

import { formatAuthors } from "../../src/http/assets/widget/names.js";

test("a personal heading is shown as readers write the name", () => {
  for (const [heading, expected] of Object.entries({
    "Arakawa, Hiromu, 1973-": "Hiromu Arakawa",
    "Panchaud, Martin 1982-….": "Martin Panchaud",
    "Miller, Nathaniel Ian 19..-....": "Nathaniel Ian Miller",
    "Tolkien, J. R. R. (John Ronald Reuel), 1892-1973, author.": "J. R. R. Tolkien",
    "Austen, Jane.": "Jane Austen",
    "Le Guin, Ursula K.": "Ursula K. Le Guin",
    "García Márquez, Gabriel": "Gabriel García Márquez",
    "King, Martin Luther, Jr., 1929-1968": "Martin Luther King Jr.",
    "Beauvoir, Simone de, auteur": "Simone de Beauvoir",
    "Aubigné, Agrippa d'": "Agrippa d'Aubigné",
    "hooks, bell, 1952-2021": "bell hooks",
    "Chaucer, Geoffrey, -1400": "Geoffrey Chaucer",
    "Ode, Ann, b. 1950": "Ann Ode",
    "Plato, approximately 428-347 B.C.": "Plato",
    "Толстой, Лев Николаевич": "Лев Николаевич Толстой",
    "محفوظ، نجيب، 1911-2006": "نجيب محفوظ",
    "村上, 春樹": "村上春樹",
    "Ode, Ann; Pim, Bo; Rye, Cy; Sand, Di": "Ann Ode, Bo Pim, Cy Rye, …",
  })) {
    assert.equal(formatAuthors(heading), expected);
  }
});

test("a body, a list or a name in its natural order is left as it is", () => {
  const names = ["Jane Austen", "University of California, Berkeley", "Earth, Wind & Fire", "Penguin Books, Inc.", "Kurt Vonnegut, Jr.", "Ensemble 13"];
  for (const name of [...names, "Stephen King, Peter Straub", "J.K. Rowling, Mary GrandPré", "Henry VIII, King of England", "Blink 182"]) {
    assert.equal(formatAuthors(name), name);
  }
});
