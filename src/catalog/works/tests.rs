//! Records are written `title | author | field=value`.

use super::*;
use crate::catalog::{DocumentIds, Field, RecordFields, RecordTable};

fn parse_record(record: &str) -> RecordFields {
    let values = record.split('|').map(str::trim).enumerate().map(|(index, part)| {
        let named = part
            .split_once('=')
            .and_then(|(name, value)| Some((Field::ALL.into_iter().find(|field| field.name() == name)?, value)));
        named.unwrap_or((Field::ALL[index], part))
    });
    RecordFields::default().with_changes(values)
}

fn group(records: &[impl AsRef<str>]) -> WorkGrouping {
    let table = RecordTable {
        fields: records.iter().map(|record| parse_record(record.as_ref())).collect(),
        ..RecordTable::default()
    };
    let ids: Vec<String> = (0..records.len()).map(|index| format!("{index:04}")).collect();
    group_records(&table, &ids.iter().map(String::as_str).collect::<DocumentIds>(), &IndexVec::default(), true, None)
}

/// Returns the index of each record's work.
fn list_works(records: &[impl AsRef<str>]) -> Vec<usize> {
    let grouping = group(records);
    DocumentIndex::range(records.len()).map(|document| grouping.editions.work_of(document).index()).collect()
}

/// Returns the index of the first of each record's look-alikes.
fn list_look_alikes(records: &[&str]) -> Vec<usize> {
    let grouping = group(records);
    DocumentIndex::range(records.len())
        .map(|document| grouping.look_alikes.first_of(grouping.editions.work_of(document)).index())
        .collect()
}

/// Returns the index of the volume after each record, or `-`.
fn list_next_volumes(records: &[&str]) -> String {
    let grouping = group(records);
    let format_next =
        |work| grouping.series.find_next_volumes(work).first().map_or("-".into(), |(next, _)| next.index().to_string());
    WorkIndex::range(records.len()).map(format_next).collect()
}

#[test]
fn pairs_are_joined_or_kept_apart_as_labelled() {
    let is_wrong = |line: &&str| {
        let (label, pair) = line.split_once(" | ").unwrap();
        let pair: Vec<_> = pair.split(" || ").collect();
        let difference = find_difference(&parse_record(pair[0]), &parse_record(pair[1]));
        match label {
            "same" => list_works(&pair) != [0, 0],
            _ => list_works(&pair) != [0, 1] || difference.is_none(),
        }
    };
    let wrong: Vec<_> =
        include_str!("test_pairs.txt").lines().filter(|line| !line.starts_with('#')).filter(is_wrong).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_record_that_agrees_with_two_different_works_joins_neither() {
    let records = [
        "Saga: a tale of the moon | Ode, A.",
        "Saga: a tale of the ship | Ode, A.",
        "Saga | Ode, A.",
        "Saga | Ode, A.",
    ];
    assert_eq!((list_works(&records), list_works(&records[1..])), (vec![0, 1, 2, 2], vec![0, 0, 0]));
    assert_eq!(list_works(&["Bees | Ode, Ann", "Bees | Ode, Abe", "Bees | Ode, A."]), [0, 1, 2]);
}

#[test]
fn the_catalogue_shows_which_subtitles_are_genres_and_which_uniform_titles_are_collective() {
    let names = ["Ash", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple", "Oak", "Pine", "Rowan", "Yew"];
    let build_records = |bare_count| -> Vec<String> {
        let labelled = names.iter().map(|name| format!("{name} wood : skáldsaga | {name}, Ann"));
        labelled.chain(names.iter().take(bare_count).map(|name| format!("{name} wood | {name}, Ann"))).collect()
    };
    assert_eq!(list_works(&build_records(1))[12], 0);
    // A subtitle that usually stands beside the bare title marks a companion.
    assert_eq!(list_works(&build_records(9))[12], 12);

    let records = ["Dawn | Ode, A.", "Dusk | Ode, A.", "Noon | Pim, B.", "Night | Rye, C."]
        .map(|record| format!("{record} | uniform_title=Ritsafn"));
    assert_eq!((list_works(&records[..2]), list_works(&records)), (vec![0, 0], vec![0, 1, 2, 3]));
}

#[test]
fn probable_twins_look_alike_and_volumes_do_not() {
    for pair in [
        ["Hives: life and work | Ode, Ann", "Hives | Ode, Ann"],
        ["Hives: life and work | Ode, Ann", "Hives: their life and their work | Ode, Ann"],
        ["Hives | Dostoevsky, Ann", "Hives | Ann Dostojewski"],
        ["Pocket atlas", "Pocket atlas | Ode, Ann"],
        ["Hives (Garden) | Ode, Ann", "Hives (Field) | Ode, Ann"],
        ["Hives | Ode, Ann | work=1", "Hives | Ode, Ann | work=2"],
        ["Selected poems | Ode, Ann | year=1950", "Selected poems | Ode, Ann | year=1990"],
        ["Hives | isbn=0306406152", "The book of hives | isbn=0306406152"],
    ] {
        assert_eq!((list_works(&pair), list_look_alikes(&pair)), (vec![0, 1], vec![0, 0]), "{pair:?}");
    }
    for records in [
        &["Saga | Ode, Ann", "Saga. Vol. 2 | Ode, Ann", "Saga: level B | Ode, Ann"][..],
        &["Saga | Ode, Ann", "Saga: the moon | Ode, Ann", "Saga: the ship | Ode, Ann"],
        &["Saga | Ode, Ann | series_number=1", "Saga: the moon | Ode, Ann | series_number=2"],
        &["Saga | Ode, Ann", "Saga: workbook | Ode, Ann", "Saga | Ode, Ann | format=video", "Saga | Pim, Bo"],
        &["Annual survey | Pond Club | year=2019", "Annual survey | Pond Club | year=2020"],
    ] {
        assert_eq!(list_look_alikes(records), Vec::from_iter(0..records.len()), "{records:?}");
    }
}

#[test]
fn the_next_volume_has_the_next_whole_number() {
    let volumes = ["1", "2", "1.5", "4", "4.5", ""]
        .map(|number| format!("Tale {number} of the sea | Ode, Ann | series=Tides | series_number={number}"));
    assert_eq!(list_next_volumes(&volumes.each_ref().map(String::as_str)), "1-14--");
    assert_eq!(
        list_next_volumes(&[
            "Tides. Vol. 9 | Ode, Ann",
            "Tides, volume X | Ode, Ann",
            "Ebb (Tides, #11) | Ode, Ann",
            "Flood | Ode, Ann | series=The tides ; v. 12"
        ]),
        "123-"
    );
    assert_eq!(
        list_next_volumes(&[
            "Physics. Vol. 1 | Ode, Ann",
            "Physics. Vol. 2 | Pim, Bo",
            "Physics. Vol. 2 | Ode, Ann | format=video"
        ]),
        "---"
    );
}

#[test]
fn a_publishers_series_has_no_next_volume_but_a_story_may_change_its_author() {
    let list = |authors: [&str; 4]| {
        let records: Vec<_> = (1..)
            .zip(authors)
            .map(|(number, author)| format!("Tale{number}x | {author} | series=Tides ; {number}"))
            .collect();
        list_next_volumes(&records.iter().map(String::as_str).collect::<Vec<_>>())
    };
    assert_eq!(
        (list(["Ode", "Ode", "Pim", "Rye"]), list(["Ode", "Ode", "Ode", "Pim"])),
        ("----".into(), "123-".into())
    );
}

#[test]
fn a_number_is_reported_only_where_the_record_designates_a_volume() {
    for (record, expected) in [
        ("Tides. Vol. 7", Some(7.0)),
        ("Tides. 7", Some(7.0)),
        ("Ebb (Tides, #2.5)", Some(2.5)),
        ("Ebb | | series=Tides ; no. 7", Some(7.0)),
        ("Tides. Vol. 1 | | series=Classics | series_number=70", Some(70.0)),
        ("Fahrenheit 451", None),
        ("Europe, 1914", None),
        ("Symphony no. 5", None),
        ("The book I read", None),
    ] {
        assert_eq!(find_series_number(&parse_record(record)), expected, "{record}");
    }
}
