//! The results as a Markdown table.

use crate::job::{Cost, Job};

const RILLWAY_TITLES: &[&str] = &["Events/s", "Events/CPU-s"];
const FLINK_TITLES: &[&str] = &["Flink events/s", "Flink events/CPU-s", "Wall ratio", "CPU ratio"];

/// The costs are in the order of `jobs`.
pub fn print(jobs: &[Job], rillway: &[Cost], flink: Option<&[Cost]>) {
    let titles = [RILLWAY_TITLES, flink.map_or(&[], |_| FLINK_TITLES)].concat();
    println!("| Workload | {} |", titles.join(" | "));
    println!("| --- |{}", " --: |".repeat(titles.len()));

    let mut log_sums = vec![0.0; titles.len()];
    for (index, job) in jobs.iter().enumerate() {
        let figures = figures(job.events() as f64, &rillway[index], flink.map(|costs| &costs[index]));
        log_sums.iter_mut().zip(&figures).for_each(|(sum, figure)| *sum += figure.ln());
        print_row(job.workload.name, figures);
    }
    print_row("Geometric mean", log_sums.iter().map(|sum| (sum / jobs.len() as f64).exp()));
}

fn figures(events: f64, rillway: &Cost, flink: Option<&Cost>) -> Vec<f64> {
    let rates = |cost: &Cost| [events / cost.wall_seconds, events / cost.cpu_seconds];
    let mut figures = rates(rillway).to_vec();
    if let Some(flink) = flink {
        figures.extend(rates(flink));
        figures.extend([flink.wall_seconds / rillway.wall_seconds, flink.cpu_seconds / rillway.cpu_seconds]);
    }
    figures
}

fn print_row(name: &str, figures: impl IntoIterator<Item = f64>) {
    let cells: Vec<_> = figures.into_iter().map(cell).collect();
    println!("| {name} | {} |", cells.join(" | "));
}

fn cell(figure: f64) -> String {
    match figure {
        1e6.. => format!("{:.2}M", figure / 1e6),
        1e3.. => format!("{:.0}k", figure / 1e3),
        _ => format!("{figure:.2}"),
    }
}
