//! Whatever a program does is its own result, and the next program still runs.

use std::process::Command;

use exegete_sandbox::layout::{CODE, SCRATCH};
use exegete_sandbox::{Batch, Cause, Executor, Fault, Fill, Job, Outcome, Program, Sandbox};

/// `dec rdi; jnz .-3; ret`
const COUNT_DOWN: [u8; 6] = [0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3];

#[test]
#[ignore = "the other tests start this as their worker"]
fn worker() {
    exegete_sandbox::serve().unwrap();
}

/// The outcome of `program`, run between two that must succeed.
fn run_program(program: Program) -> Outcome {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "worker", "--ignored"]);
    let mut sandbox = Sandbox::start(command, rustix::thread::sched_getcpu()).unwrap();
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
    assert!(run_program(Program { code, memory }).is_ok());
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
