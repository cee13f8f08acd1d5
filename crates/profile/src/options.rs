/// How samples are chosen and named. The default suits a profile of the binary at hand.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Name places as they were in BOLT's input, if the binary is BOLT's output and has BAT.
    pub translate: bool,
    /// Count every sample at its instruction, and use no branch stacks or memory events.
    pub basic: bool,
    /// Use whatever was recorded under the binary's name, unchecked.
    pub ignore_build_id: bool,
    /// The name or the path that the binary had in the recording, if not its own.
    pub recorded_as: Option<std::path::PathBuf>,
    pub pid: Option<u32>,
    /// Of each recording.
    pub max_samples: Option<u64>,
    /// Keep the branches into and out of the kernel in a program's branch stacks.
    pub keep_interrupts: bool,
    /// Keep memory events whose data lies outside the binary.
    pub keep_heap_accesses: bool,
    pub skip_memory_events: bool,
    /// Guess how far the code ran after the newest branch of each stack.
    pub impute_fall_throughs: bool,
}
