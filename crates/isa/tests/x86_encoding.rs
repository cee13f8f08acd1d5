//! Building, encoding and printing x86 instructions. Bytes are from Intel's and AMD's manuals.

use exegete_isa::x86::Address;
use exegete_isa::{EncodeError, Flags, Inst, Isa, Operand, OperandKind, Prefixes, Reg, Syntax};

fn reg(name: &str) -> Reg {
    Isa::x86_64().register_named(name).unwrap().id()
}

/// An instruction from its opcode and flat operands: registers, numbers, and `-` for no register.
fn inst(words: &str) -> Inst {
    let mut words = words.split_whitespace();
    let opcode = Isa::x86_64().opcode_named(words.next().unwrap()).unwrap();
    Inst::new(opcode).with_all(words.map(|word| match word.parse() {
        Ok(number) => Operand::Imm(number),
        Err(_) if word == "-" => Reg::NONE.into(),
        Err(_) => reg(word).into(),
    }))
}

fn hex(inst: &Inst) -> Result<String, EncodeError> {
    let mut bytes = Vec::new();
    let result = Isa::x86_64().encode(inst, &mut bytes);
    assert_eq!(result.is_err(), bytes.is_empty());
    result.map(|()| bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

#[test]
fn each_prefix_family_encodes_and_prints() {
    #[rustfmt::skip]
    let cases = [
        ("ADD64rr rax rax r9", "4c01c8", "addq %r9, %rax", "add rax, r9"),
        ("MOV8rr sil al", "4088c6", "movb %al, %sil", "mov sil, al"),
        ("MOV32rm eax rbp 4 r12 -8 fs", "64428b44a5f8", "movl %fs:-8(%rbp,%r12,4), %eax", "mov eax, dword ptr fs:[rbp + 4*r12 - 8]"),
        ("JCC_1 -2 5", "75fe", "jne -2", "jne -2"),
        ("ADD64rr r16 r16 r31", "d55c01f8", "addq %r31, %r16", "add r16, r31"),
        ("VADDPSYrr ymm0 ymm1 ymm2", "c5f458c2", "vaddps %ymm2, %ymm1, %ymm0", "vaddps ymm0, ymm1, ymm2"),
        ("VPCOMBri xmm0 xmm1 xmm2 4", "8fe870ccc204", "vpcomeqb %xmm2, %xmm1, %xmm0", "vpcomeqb xmm0, xmm1, xmm2"),
        ("CMPPSrri xmm0 xmm0 xmm1 9", "0fc2c109", "cmpps $9, %xmm1, %xmm0", "cmpps xmm0, xmm1, 9"),
        ("VADDPSZrmbkz zmm0 k1 zmm1 rax 1 - 8 -", "62f174d9584002", "vaddps 8(%rax){1to16}, %zmm1, %zmm0 {%k1} {z}", "vaddps zmm0 {k1} {z}, zmm1, dword ptr [rax + 8]{1to16}"),
        ("ADD32rr_NF_ND edx eax ecx", "62f46c1c01c8", "{nf} addl %ecx, %eax, %edx", "{nf} add edx, eax, ecx"),
        ("PFADDrr mm0 mm0 mm1", "0f0fc19e", "pfadd %mm1, %mm0", "pfadd mm0, mm1"),
    ];
    for (words, bytes, att, intel) in cases {
        let inst = inst(words);
        assert_eq!(hex(&inst).unwrap(), bytes, "{words}");
        assert_eq!(Isa::x86_64().text(&inst, Syntax::Att), att);
        assert_eq!(Isa::x86_64().text(&inst, Syntax::Intel), intel);
    }
}

#[test]
fn an_instruction_is_built_from_its_parts() {
    let add = Inst::new(Isa::x86_64().opcode_named("add32MI8").unwrap());
    let add = add
        .with_all(Address::new(reg("rsp"), 0))
        .with(1)
        .with_prefixes(Prefixes::LOCK);
    assert_eq!(hex(&add).unwrap(), "f083042401");
    assert_eq!(
        Isa::x86_64().text(&add, Syntax::Att),
        "lock addl $1, (%rsp)"
    );
}

#[test]
fn what_cannot_be_encoded_is_refused() {
    let cases = [
        ("MOV32r0 eax", EncodeError::NoEncoding),
        ("AAA", EncodeError::NoEncoding),
        (
            "ADD64rr rax rax",
            EncodeError::OperandCount {
                expected: 3,
                found: 2,
            },
        ),
        ("ADD64rr rax rbx rcx", EncodeError::Tie(0, 1)),
        ("MOV64rr rax ecx", EncodeError::Register(1)),
        ("VADDPSrr xmm0 xmm1 xmm16", EncodeError::Register(2)),
        ("MOVBE32rm r16d rax 1 - 0 -", EncodeError::Register(0)),
        ("MOV32rm eax rax 1 rsp 0 -", EncodeError::Register(3)),
        ("MOV32rm eax rax 3 rcx 0 -", EncodeError::Immediate(2)),
        ("ADD64ri8 rax rax 128", EncodeError::Immediate(2)),
        ("JMP_1 200", EncodeError::Immediate(0)),
        ("VADDPSZrrkz zmm0 k0 zmm1 zmm2", EncodeError::Register(1)),
    ];
    for (words, error) in cases {
        assert_eq!(hex(&inst(words)), Err(error), "{words}");
    }
    assert!(matches!(
        hex(&inst("MOV8rr ah sil")),
        Err(EncodeError::Conflict(_))
    ));
}

#[test]
fn opcodes_state_their_operands_and_inferred_flags() {
    let isa = Isa::x86_64();
    let gather = isa.opcode_named("VPGATHERDDZrm").unwrap();
    assert!(gather.operand(0).is_early_clobber());
    assert_eq!(gather.operand(1).tied_to(), Some(3));
    let vector_index = isa.class_named("VR512");
    assert_eq!(
        gather.operand(4).kind(),
        OperandKind::Memory {
            bytes: 4,
            vector_index
        }
    );
    let memory =
        |name| isa.opcode_named(name).unwrap().flags() & (Flags::MAY_LOAD | Flags::MAY_STORE);
    assert_eq!(memory("MOVAPSmr"), Flags::MAY_STORE);
    assert_eq!(memory("LEA64r"), Flags::empty());
    assert!(isa.register(reg("ah")).overlaps(reg("rax")));
    assert!(!isa.register(reg("ah")).overlaps(reg("al")));
    assert_eq!(isa.register(reg("xmm3")).widest(), reg("zmm3"));
}

#[test]
fn features_say_what_a_cpu_can_run() {
    let isa = Isa::x86_64();
    let missing = |cpu, name| {
        let features = isa.cpu_named(cpu).unwrap().features();
        isa.opcode_named(name)
            .unwrap()
            .missing_feature(&features)
            .map(|feature| feature.name())
    };
    assert_eq!(missing("haswell", "ADDPSrr"), None);
    assert_eq!(missing("haswell", "MULX32rr"), None);
    assert_eq!(missing("sandybridge", "MULX32rr"), Some("bmi2"));
    assert_eq!(missing("znver5", "VCVTSD2SIZrm_Int"), None);
    assert_eq!(missing("znver5", "VMINMAXPSZrrib"), Some("avx10.2"));
    assert_eq!(missing("znver5", "PFADDrr"), Some("3dnow"));
    assert_eq!(missing("znver5", "ADD32rr_NF"), Some("egpr"));
    assert_eq!(missing("diamondrapids", "ADD32rr_NF"), None);
}
