//! Whatever a program does is its own result, and the next program still runs.

use std::process::Command;

use exegete_sandbox::layout::{CODE, FREE, SCRATCH};
use exegete_sandbox::{
    Batch, Cause, Census, Counters, Event, Executor, Fault, Fill, Job, Outcome, Program, Region,
    Sandbox, Space,
};

/// `dec rdi; jnz .-3; ret`
const COUNT_DOWN: [u8; 6] = [0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3];

#[test]
#[ignore = "the other tests start this as their worker"]
fn worker() {
    exegete_sandbox::serve().unwrap();
}

fn start(counters: Counters) -> Sandbox {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "worker", "--ignored"]);
    Sandbox::counting(command, rustix::thread::sched_getcpu(), counters).unwrap()
}

/// The outcome of `program`, run between two that must succeed.
fn run_program(program: Program) -> Outcome {
    let mut sandbox = start(Counters::default());
    let job = |program| Job {
        program,
        span: 2000,
    };
    let good = job(Program {
        code: COUNT_DOWN.to_vec(),
        ..Program::default()
    });
    let jobs = vec![good.clone(), job(program), good.clone()];
    let mut outcomes = sandbox
        .run(&Batch {
            yardsticks: vec![good],
            jobs,
            rounds: 3,
        })
        .unwrap();
    assert!(outcomes[0].is_ok() && outcomes[2].is_ok(), "{outcomes:?}");
    outcomes.swap_remove(1)
}

/// The outcome of `code` followed by a loop.
fn run(code: &[u8]) -> Outcome {
    run_program(Program {
        code: [code, &COUNT_DOWN].concat(),
        ..Program::default()
    })
}

fn fault(cause: Cause, offset: u32) -> Fault {
    Fault {
        cause,
        offset: Some(offset),
    }
}

/// `mov [address], eax`
fn store_to(address: u64) -> Vec<u8> {
    [&[0x89, 0x04, 0x25], &(address as u32).to_le_bytes()[..]].concat()
}

#[test]
fn every_round_has_a_short_and_a_long_run() {
    let timing = run(&[]).unwrap();
    assert!(timing.subject.iterations[0] < timing.subject.iterations[1]);
    assert_eq!(
        (timing.subject.ticks.len(), timing.yardsticks[0].ticks.len()),
        (3, 3)
    );
}

#[test]
fn faults_name_their_cause_and_instruction() {
    assert_eq!(
        run(&[0x90, 0x0f, 0x0b]).unwrap_err(),
        fault(Cause::IllegalInstruction, 1)
    );
    assert_eq!(run(&[0xf4]).unwrap_err(), fault(Cause::Protection, 0));
    // xor ecx, ecx; div ecx
    assert_eq!(
        run(&[0x31, 0xc9, 0xf7, 0xf1]).unwrap_err(),
        fault(Cause::DivideError, 2)
    );
    // xor esp, esp; push rax
    assert_eq!(run(&[0x31, 0xe4, 0x50]).unwrap_err().offset, Some(2));
}

#[test]
fn scratch_has_guard_pages_and_code_is_not_writable() {
    assert!(run(&store_to(SCRATCH.start)).is_ok());
    for address in [SCRATCH.start - 4, SCRATCH.end, CODE.start] {
        assert_eq!(
            run(&store_to(address)).unwrap_err(),
            fault(Cause::BadAddress(address), 0)
        );
    }
}

#[test]
fn memory_is_filled_again_before_every_run() {
    let address = SCRATCH.start + 70;
    // shr byte [address], 1; jc .+4; ud2
    let code = [
        &[0xd0, 0x2c, 0x25],
        &(address as u32).to_le_bytes()[..],
        &[0x72, 2, 0x0f, 0x0b],
        &COUNT_DOWN,
    ]
    .concat();
    let memory = vec![Fill {
        address: SCRATCH.start,
        length: 71,
        pattern: vec![0, 1, 0],
    }];
    assert!(
        run_program(Program {
            code,
            memory,
            ..Program::default()
        })
        .is_ok()
    );
}

#[test]
fn even_a_system_call_that_the_worker_may_make_traps() {
    // mov eax, SYS_brk; syscall
    assert_eq!(
        run(&[0xb8, 12, 0, 0, 0, 0x0f, 0x05]).unwrap_err(),
        fault(Cause::SystemCall, 7)
    );
}

#[test]
fn calls_by_the_other_conventions_never_reach_the_kernel() {
    // mov eax, brk; int 0x80. A kernel without 32-bit calls has no gate there.
    let legacy = run(&[0xb8, 45, 0, 0, 0, 0xcd, 0x80]).unwrap_err().cause;
    assert!(matches!(legacy, Cause::SystemCall | Cause::Protection));
    // mov eax, x32's brk; syscall
    let x32 = run(&[0xb8, 12, 0, 0, 0x40, 0x0f, 0x05]).unwrap_err();
    assert_eq!(x32, fault(Cause::SystemCall, 7));
    // push rdi; xor edi, edi; mov rax, vsyscall's time; call rax; pop rdi
    let code = [
        0x57, 0x31, 0xff, 0x48, 0xc7, 0xc0, 0, 4, 0x60, 0xff, 0xff, 0xd0, 0x5f,
    ];
    let vsyscall = run(&code).unwrap_err().cause;
    assert!(matches!(vsyscall, Cause::SystemCall | Cause::BadAddress(_)));
}

#[test]
fn endless_loop_times_out() {
    assert_eq!(run(&[0xeb, 0xfe]).unwrap_err(), fault(Cause::Timeout, 0));
}

#[test]
fn flags_left_set_do_not_reach_the_worker() {
    // std
    assert!(run(&[0xfd]).is_ok());
}

#[test]
fn worker_is_replaced_when_its_stack_is_wrecked() {
    // mov qword [rsp + 80], 0: the trampoline's own return address
    let fault = run(&[0x48, 0xc7, 0x44, 0x24, 80, 0, 0, 0, 0]).unwrap_err();
    assert_eq!(fault.cause, Cause::Damage);
}

/// The outcome of `code` and a loop, high in a space of their own.
fn run_in_space(code: &[u8], regions: Vec<Region>) -> Outcome {
    let space = Space {
        origin: FREE.end - 0x1000,
        regions,
        on_demand: 0x10_0000..0x20_0000,
        most_pages: 2,
        pattern: vec![1, 2, 3],
    };
    run_program(Program {
        code: [code, &COUNT_DOWN].concat(),
        space: Some(Box::new(space)),
        ..Program::default()
    })
}

/// `cmp byte [address], value; je .+4; ud2`
fn expect(address: u32, value: u8) -> Vec<u8> {
    [
        &[0x80, 0x3c, 0x25],
        &address.to_le_bytes()[..],
        &[value, 0x74, 2, 0x0f, 0x0b],
    ]
    .concat()
}

#[test]
fn pages_appear_on_demand_up_to_the_limit_and_are_distinct() {
    // 0x10_0000 is 1 modulo 3, and 0x10_1000 is 2.
    let two = [
        expect(0x10_0000, 2),
        store_to(0x10_0000),
        expect(0x10_1000, 3),
    ]
    .concat();
    assert!(run_in_space(&two, Vec::new()).is_ok());
    let three = [two.clone(), store_to(0x10_2000)].concat();
    assert_eq!(
        run_in_space(&three, Vec::new()).unwrap_err(),
        fault(Cause::TooMuchMemory, two.len() as u32)
    );
    assert_eq!(
        run_in_space(&store_to(0x20_0000), Vec::new()).unwrap_err(),
        fault(Cause::BadAddress(0x20_0000), 0)
    );
}

#[test]
fn a_page_appears_while_the_program_has_the_alignment_check_on() {
    // pushfq; or dword [rsp], 1 << 18; popfq
    let check = [0x9c, 0x81, 0x0c, 0x24, 0, 0, 4, 0, 0x9d];
    let outcome = run_in_space(&[&check[..], &expect(0x10_0000, 2)].concat(), Vec::new());
    assert!(outcome.is_ok(), "{outcome:?}");
}

#[test]
fn a_region_is_the_same_memory_at_each_of_its_addresses() {
    let region = |addresses| {
        vec![Region {
            addresses,
            length: 10,
            pattern: vec![7],
        }]
    };
    // mov al, 9
    let code = [
        expect(0x40_0000, 7),
        vec![0xb0, 9],
        store_to(0x30_0000),
        expect(0x40_0000, 9),
    ]
    .concat();
    assert!(run_in_space(&code, region(vec![0x30_0000, 0x40_0000])).is_ok());
    let taken = run_in_space(&code, region(vec![SCRATCH.start])).unwrap_err();
    assert_eq!(taken.cause, Cause::Unmappable(SCRATCH.start));
}

#[test]
fn system_calls_trap_at_any_address_that_code_may_have() {
    let fault = run_in_space(&[0xb8, 12, 0, 0, 0, 0x0f, 0x05], Vec::new()).unwrap_err();
    assert_eq!(fault.cause, Cause::SystemCall);
}

#[test]
fn software_events_serve_as_the_clock_and_as_counters() {
    let software = |config| Event {
        kind: 1,
        config,
        config1: 0,
    };
    let [task_clock, page_faults, unknown] = [1, 2, 9999].map(software);
    let mut sandbox = start(Counters {
        clock: Some(task_clock),
        events: vec![unknown, task_clock, page_faults],
        branches: None,
    });
    let opened = sandbox.opened();
    assert!(opened.events[0].is_err());
    if let Some(Err(number)) = opened.clock {
        // A container may forbid perf events, and the time-stamp counter must then serve.
        assert!([libc::EACCES, libc::EPERM, libc::ENOSYS].contains(&number));
        return assert!(!sandbox.counts_cycles());
    }
    assert!(sandbox.counts_cycles());
    let program = Program {
        code: COUNT_DOWN.to_vec(),
        fewest_iterations: 1_000_000,
        ..Program::default()
    };
    let census = Census {
        jobs: vec![Job { program, span: 1 }],
        events: vec![1, 2],
        rounds: 5,
    };
    let counts = sandbox.count(&census).unwrap().remove(0).unwrap();
    let [short, long] = counts.clock.iterations;
    assert!(long - short >= 1_000_000);
    for (clock, around) in counts.clock.ticks.iter().zip(&counts.events[0].ticks) {
        assert!(0 < clock[1] && clock[1] <= around[1], "{counts:?}");
    }
    assert_eq!(counts.events[1].ticks.len(), 5);
    assert!(counts.events[1].ticks.contains(&[0, 0]));
}
