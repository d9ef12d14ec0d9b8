//! The results of `forklift eval`, as tables.

use crate::eval::forms::{self, GAMMAS};
use crate::eval::{Share, coverage, functions, trials};
use crate::train::rows::Origin;

pub fn trial_table(results: &trials::Results) -> String {
    let row = |group: &trials::Group| {
        let (Share { right, of }, (low, high)) = (group.accuracy, group.accuracy.interval());
        let counts = [of, right, group.refused, group.wrong].map(|count| count.to_string());
        let rates = [group.accuracy.to_string(), format!("{:.1}% to {:.1}%", 100.0 * low, 100.0 * high)];
        [&[group.by.to_owned(), group.value.clone()][..], &counts, &rates].concat()
    };
    table(
        &["By", "", "Trials", "Passed", "Refused", "Wrong", "I/O accuracy", "95% interval"],
        results.groups.iter().map(row),
    )
}

pub fn form_tables(results: &forms::Results) -> String {
    let row = |names: [&str; 2], shares: &[Share]| {
        let names = names.into_iter().map(str::to_owned);
        names.chain([shares[0].of.to_string()]).chain(shares.iter().map(Share::to_string)).collect()
    };
    let methods = results.sets.iter().map(|set| {
        row([&set.isa, set.name], &[set.lookup, set.search_alone, set.first_guess, set.beam, set.sketch, set.search])
    });
    let repairs = results.sets.chunk_by(|a, b| a.isa == b.isa).flat_map(|sets| {
        let total = |of: fn(&forms::Set) -> [Share; GAMMAS.len()]| -> Vec<Share> {
            (0..GAMMAS.len()).map(|index| sets.iter().map(|set| of(set)[index]).sum()).collect()
        };
        [
            row([&sets[0].isa, "planted faults"], &total(|set| set.faults_repaired)),
            row([&sets[0].isa, "the beam's misses"], &total(|set| set.misses_repaired)),
        ]
    });
    let gammas = GAMMAS.map(|gamma| format!("Gamma {gamma}"));
    let sweep: Vec<&str> =
        ["ISA", "Sketch repairs", "Count"].into_iter().chain(gammas.iter().map(String::as_str)).collect();
    let headings = ["ISA", "Forms", "Count", "Lookup", "Search alone", "First guess", "Beam", "+ sketch", "+ search"];
    table(&headings, methods) + "\n" + &table(&sweep, repairs)
}

pub fn coverage_tables(results: &coverage::Results) -> String {
    /// How many of the forms that do not translate are shown.
    const N_COMMONEST: usize = 10;
    let percent = |Share { right, of }| format!("{:.4}%", 100.0 * right as f64 / of.max(1) as f64);
    let counts = [results.translated.of, results.n_forms].map(|count| count.to_string());
    let summary =
        [&[results.isa.clone()][..], &counts, &[results.translated, results.first_guess].map(percent)].concat();
    let absent =
        results.by_absent_extension.iter().map(|(cause, count)| vec![String::new(), cause.clone(), count.to_string()]);
    let missing = results
        .missing
        .iter()
        .take(N_COMMONEST)
        .map(|found| vec![found.example.clone(), found.cause.clone(), found.count.to_string()]);
    table(&["ISA", "Instructions", "Forms", "Translate", "At the first guess"], [summary].into_iter())
        + "\n"
        + &table(&["Not translated", "Cause", "Count"], absent.chain(missing))
}

pub fn function_tables(results: &functions::Results) -> String {
    let row = |group: &functions::Group| {
        let origin = match group.origin {
            Origin::Generated => "generated",
            Origin::UnseenTemplate => "unseen templates",
            Origin::Real => "real",
            Origin::Suite => "evaluation sets",
        };
        let accuracies = [group.verifies, group.top_1, group.top_5, group.top_1_with_sketch, group.top_5_with_sketch];
        [
            &[origin.into(), group.part.clone(), group.verifies.of.to_string()][..],
            &accuracies.map(|share| share.to_string()),
            &[format!("{:.2}", group.edit_similarity), group.accepted.to_string()],
            &[
                group.size.map_or("-".into(), |size| format!("{size:.2}")),
                group.shorter.to_string(),
                group.truth_accepted.to_string(),
            ],
        ]
        .concat()
    };
    let headings = [
        "Functions",
        "Part",
        "Count",
        "Verifies",
        "Top 1",
        "Top 5",
        "Top 1, sketch",
        "Top 5, sketch",
        "Edit similarity",
        "Accepted",
        "Size",
        "Shorter",
        "True IR accepted",
    ];
    let mut text = table(&headings, results.groups.iter().map(row));
    if !results.rejections.is_empty() {
        let rejections = results.rejections.iter().map(|(cause, count)| vec![cause.clone(), count.to_string()]);
        text += "\n";
        text += &table(&["Why a real function's true IR was not accepted", "Count"], rejections);
    }
    let Share { right, of } = results.faults;
    if of > 0 {
        let (n_accepted, n_in_loops) = (of - right, results.faults_in_loops.of);
        text += &format!(
            "\n{n_accepted} of {of} planted faults that change behaviour were accepted. {n_in_loops} were in loops.\n"
        );
    }
    text
}

/// Markdown that is also aligned for a terminal.
fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut rows: Vec<Vec<String>> =
        [headings.iter().map(|&heading| heading.into()).collect()].into_iter().chain(rows).collect();
    let widths: Vec<usize> =
        (0..headings.len()).map(|column| rows.iter().map(|row| row[column].len()).fold(3, usize::max)).collect();
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, width)| format!("| {cell:width$} ")).collect::<String>() + "|\n"
    };
    rows.iter().map(line).collect()
}
