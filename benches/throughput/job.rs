//! Measures one workload on one engine.

use std::time::Instant;

use crate::Result;
use crate::engine::Engine;
use crate::support::statements;
use crate::topic::{Extent, Topic};
use crate::workload::{Workload, placeholder};

/// A workload with the topics that it reads, by their names in its script.
pub struct Job<'a> {
    pub workload: &'a Workload,
    pub inputs: Vec<(&'a str, &'a Topic)>,
    pub parallelism: u32,
}

/// What the `INSERT INTO` took.
pub struct Cost {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
}

impl Job<'_> {
    pub fn events(&self) -> u64 {
        self.inputs.iter().map(|(_, topic)| topic.size()).sum()
    }

    pub fn run(&self, engine: &mut impl Engine, extent: Extent) -> Result<Cost> {
        let parallelism = self.parallelism.to_string();
        engine.configure(&[("execution.runtime-mode", "streaming"), ("parallelism.default", &parallelism)])?;

        let output = Topic::empty();
        let statements = statements(&self.script(extent, &output));
        let (insert, definitions) = statements.split_last().ok_or("the script is empty")?;
        definitions.iter().try_for_each(|definition| engine.execute(definition))?;

        let (cpu_before, start) = (engine.cpu_time()?, Instant::now());
        engine.execute(insert)?;
        let wall_seconds = start.elapsed().as_secs_f64();
        // A short job may fall between two ticks of the CPU clock.
        let cpu_seconds = engine.cpu_time()?.saturating_sub(cpu_before).as_secs_f64().max(0.01);
        Ok(Cost { wall_seconds, cpu_seconds })
    }

    /// Without its comments, since Flink gets each statement as one line.
    fn script(&self, extent: Extent, output: &Topic) -> String {
        let code: String = self.workload.script.split_inclusive('\n').filter(|line| !line.starts_with("--")).collect();
        self.inputs.iter().fold(code.replace("${output}", &output.options()), |script, (name, topic)| {
            script.replace(&placeholder(name), &topic.source_options(extent))
        })
    }
}
