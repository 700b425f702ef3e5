//! Measures scenarios against each other. Each gets a short turn in every round, so that whatever
//! slows the machine slows them alike, and a comparison is the median of the rounds' ratios.

use std::time::Instant;

use anyhow::Result;
use ratelimit_harness::Server;

use crate::driver::Driver;
use crate::options::Options;
use crate::report::Table;
use crate::scenario::Scenario;
use crate::wire::Wire;

const CALLS_PER_ROUND: u64 = 5000;

/// One scenario's figure in each round.
pub struct Samples<'a> {
    pub scenario: &'a Scenario,
    rounds: Vec<f64>,
}

impl Samples<'_> {
    pub fn median(&self) -> f64 {
        quantile(self.rounds.iter().copied(), 0.5)
    }

    pub fn ratio_to(&self, other: &Self) -> f64 {
        let pairs = self.rounds.iter().zip(&other.rounds);
        quantile(pairs.map(|(ours, theirs)| ours / theirs), 0.5)
    }
}

pub fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share) as usize]
}

/// Runs `turn` for each scenario in each round, and gives each scenario's results.
pub fn interleave<T>(
    server: &Server,
    scenarios: &[&Scenario],
    rounds: usize,
    turn: impl Fn(&mut Driver) -> Result<T>,
) -> Result<Vec<Vec<T>>> {
    Wire::connect(server)?.call("FLUSHALL SYNC")?;
    let mut entrants = Vec::new();
    for (database, scenario) in scenarios.iter().enumerate() {
        let mut driver = Driver::new(scenario, server, database)?;
        driver.warm_up()?;
        entrants.push((driver, Vec::new()));
    }
    let mut order: Vec<usize> = (0..entrants.len()).collect();
    for _ in 0..rounds {
        // No scenario always inherits the caches, or the deferred work, of the same other one.
        fastrand::shuffle(&mut order);
        for &index in &order {
            let (driver, results) = &mut entrants[index];
            results.push(turn(driver)?);
        }
    }
    Ok(entrants.into_iter().map(|(_, results)| results).collect())
}

/// Nanoseconds of server CPU per call, for the scenarios that the options select.
pub fn measure<'a>(
    server: &Server,
    scenarios: &'a [Scenario],
    options: &Options,
) -> Result<Vec<Samples<'a>>> {
    if let Some(span) = options.loop_for {
        for scenario in scenarios.iter().filter(|each| options.selects(&each.name)) {
            let mut driver = Driver::new(scenario, server, 0)?;
            driver.warm_up()?;
            eprintln!("Looping \"{}\": perf record -g -p {}", scenario.name, server.pid());
            let start = Instant::now();
            while start.elapsed() < span {
                driver.cpu_round(CALLS_PER_ROUND)?;
            }
        }
        return Ok(Vec::new());
    }
    let scenarios = select(scenarios, options);
    let results = interleave(server, &scenarios, options.rounds, |driver| {
        Ok(driver.cpu_round(CALLS_PER_ROUND)?.as_nanos() as f64 / CALLS_PER_ROUND as f64)
    })?;
    let samples = scenarios.into_iter().zip(results);
    Ok(samples.map(|(scenario, rounds)| Samples { scenario, rounds }).collect())
}

/// The scenarios that the filter names, and those that they are compared with.
pub fn select<'a>(scenarios: &'a [Scenario], options: &Options) -> Vec<&'a Scenario> {
    let mut names = Vec::new();
    for scenario in scenarios.iter().filter(|each| options.selects(&each.name)) {
        names.extend([scenario.baseline.as_str(), &scenario.name]);
        names.extend(scenario.targets.iter().map(|each| each.versus(&scenario.baseline)));
    }
    let needed = |scenario: &&Scenario| names.contains(&scenario.name.as_str());
    scenarios.iter().filter(needed).collect()
}

pub fn find<'a, 'b>(samples: &'a [Samples<'b>], name: &str) -> Option<&'a Samples<'b>> {
    samples.iter().find(|each| each.scenario.name == name)
}

pub fn cpu_table(title: &str, samples: &[Samples]) -> Table {
    let mut table = Table::new(title, &["ns", "× SET PX"]);
    for row in samples {
        let ratio_to = |name: &str| find(samples, name).map(|other| row.ratio_to(other));
        let baseline = &row.scenario.baseline;
        let sets = ratio_to(baseline).expect("every table has the baseline");
        let targets = row.scenario.targets.iter();
        table.row(
            &row.scenario.name,
            [format!("{:.0}", row.median()), format!("{sets:.2}")],
            targets.filter_map(|target| Some(target.judge(ratio_to(target.versus(baseline))?))),
        );
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calls::SET;
    use crate::scenario::hot;

    #[test]
    fn neither_a_slow_spell_nor_one_bad_turn_moves_a_ratio() {
        let scenario = &hot(SET);
        let samples = |rounds: [f64; 5]| Samples { scenario, rounds: rounds.to_vec() };
        let baseline = samples([100.0, 100.0, 100.0, 300.0, 300.0]);
        let twice = samples([200.0, 200.0, 900.0, 600.0, 600.0]);
        assert_eq!(twice.ratio_to(&baseline), 2.0);
    }
}
