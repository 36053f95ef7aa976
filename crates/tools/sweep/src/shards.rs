//! Every word of a pattern, in shards that are done once.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use anyhow::Result;
use vectors::Digest;
use vectors::LlvmMc;

use crate::Args;
use crate::compare::Comparison;
use crate::llvm::Llvm;
use crate::pattern::Pattern;
use crate::record::{self, TextDigest};
use crate::report::Report;

/// A shard is the words that share so many top bits.
const SHARD_PREFIX: u32 = 8;

pub struct Sweep<'a> {
    args: &'a Args,
    llvm: Llvm,
    llvm_mc: &'a LlvmMc,
    /// LLVM's answers.
    records: PathBuf,
    /// For each shard in which this very program found no difference, its number of valid words.
    passed: PathBuf,
}

impl<'a> Sweep<'a> {
    pub fn new(args: &'a Args, llvm: Llvm, llvm_mc: &'a LlvmMc) -> Result<Self> {
        let [major, minor, patch] = llvm.version;
        let records = args.cache.join(format!("llvm-{major}.{minor}.{patch}"));
        let mut program = Digest::default();
        program.add(&fs::read(std::env::current_exe()?)?);
        let passed = records.join(format!("passed-{:016x}", program.0));
        fs::create_dir_all(&passed)?;
        Ok(Self {
            args,
            llvm,
            llvm_mc,
            records,
            passed,
        })
    }

    pub fn run(&self) -> Result<Report> {
        let shards = (0..1 << SHARD_PREFIX).map(|top| top << (32 - SHARD_PREFIX));
        let shards =
            shards.filter_map(|first| Pattern::prefix(first, SHARD_PREFIX).and(self.args.pattern));
        let (shards, total) = (
            Mutex::new(shards),
            Mutex::new(Report::new(self.args.examples)),
        );
        let work = || -> Result<()> {
            let next = || shards.lock().expect("no thread has panicked").next();
            while let Some(shard) = next() {
                let report = self.shard(shard)?;
                eprintln!("{shard}: {report}");
                total.lock().expect("no thread has panicked").merge(report);
            }
            Ok(())
        };
        let jobs = self
            .args
            .jobs
            .map_or_else(thread::available_parallelism, Ok)?;
        thread::scope(|scope| {
            let threads = Vec::from_iter((0..jobs.get()).map(|_| scope.spawn(work)));
            (threads.into_iter()).try_for_each(|thread| thread.join().expect("it has not panicked"))
        })?;
        Ok(total.into_inner()?)
    }

    fn shard(&self, shard: Pattern) -> Result<Report> {
        let report = Report::new(self.args.examples);
        let mut comparison = Comparison::new(self.llvm.disassembler()?, report);
        if shard.mask.count_ones() > SHARD_PREFIX {
            shard.words().for_each(|word| comparison.check(word));
            comparison.finish(self.llvm_mc)?;
            return Ok(comparison.report);
        }

        let name = format!("{:02x}", shard.bits >> (32 - SHARD_PREFIX));
        let passed = self.passed.join(&name);
        if let Some(valid) = read_count(&passed) {
            comparison.report.words = 1 << (32 - SHARD_PREFIX);
            comparison.report.valid = valid;
            return Ok(comparison.report);
        }
        let blocks = record::blocks(shard, &self.records.join(name), &mut comparison.llvm)?;
        if self.args.record {
            return Ok(comparison.report);
        }
        for block in blocks {
            let mut digest = TextDigest::default();
            for word in block.words.words() {
                if let Some(text) = comparison.round_trip(word) {
                    digest.add(word, text.as_bytes());
                }
            }
            if digest == block.digest {
                (block.warned_words()).for_each(|word| comparison.expect_unpredictable(word));
            } else {
                block
                    .words
                    .words()
                    .for_each(|word| comparison.compare(word));
            }
        }
        comparison.finish(self.llvm_mc)?;
        if comparison.report.differences() == 0 {
            fs::write(passed, format!("{}\n", comparison.report.valid))?;
        }
        Ok(comparison.report)
    }
}

/// The number in a file, if that was written to its end.
fn read_count(path: &Path) -> Option<u64> {
    fs::read_to_string(path)
        .ok()?
        .strip_suffix('\n')?
        .parse()
        .ok()
}
