//! Decoding x86 bytes.

use exegete_isa::{DecodeError, Inst, Isa, Syntax};

/// Decodes `bytes` alone and with more bytes after them, which take different ways.
fn decode(bytes: &[u8]) -> Result<Inst, DecodeError> {
    let alone = Isa::x86_64().decode(bytes)?;
    let followed = Isa::x86_64().decode(&[bytes, &[0xcc; 32]].concat());
    assert_eq!(
        followed.map(|inst| (inst, inst.size())),
        Ok((alone, alone.size())),
        "{bytes:02x?}"
    );
    Ok(alone)
}

#[test]
fn bytes_decode_to_their_opcode_and_text_and_encode_back() {
    #[rustfmt::skip]
    let cases = [
        ("55", "PUSH64r", "pushq %rbp"),
        ("4889e5", "MOV64rr", "movq %rsp, %rbp"),
        ("8b0510000000", "MOV32rm", "movl 16(%rip), %eax"),
        ("8b04cd00010000", "MOV32rm", "movl 256(,%rcx,8), %eax"),
        ("64488b042528000000", "MOV64rm", "movq %fs:40, %rax"),
        ("88e0", "MOV8rr", "movb %ah, %al"),
        ("4088e0", "MOV8rr", "movb %spl, %al"),
        ("f6470801", "TEST8mi", "testb $1, 8(%rdi)"),
        ("f7d8", "NEG32r", "negl %eax"),
        ("48b8efcdab8967452301", "MOV64ri", "movabsq $81985529216486895, %rax"),
        ("0f85faffffff", "JCC_4", "jne -6"),
        ("90", "NOOP", "nop"),
        ("6690", "NOOP", "nop"),
        ("4190", "XCHG32ar", "xchgl %r8d, %eax"),
        ("f390", "PAUSE", "pause"),
        ("f30f1efa", "ENDBR64", "endbr64"),
        ("f348ab", "STOSQ", "rep stosq %rax, %es:(%rdi)"),
        ("f00fb10f", "CMPXCHG32rm", "lock cmpxchgl %ecx, (%rdi)"),
        ("3effe0", "JMP64r", "notrack jmpq *%rax"),
        ("678b00", "MOV32rm", "movl (%eax), %eax"),
        ("66485f", "POP64r", "popq %rdi"),
        ("c4e3f149c231", "VPERMIL2PDrr_REV", "vpermil2pd $1, %xmm2, %xmm3, %xmm1, %xmm0"),
        ("c8100002", "ENTER", "enter $16, $2"),
        ("d8c1", "ADD_FST0r", "fadd %st(1), %st"),
        ("660f3a0fc108", "PALIGNRrri", "palignr $8, %xmm1, %xmm0"),
        ("0f0f4001b4", "PFMULrm", "pfmul 1(%rax), %mm0"),
        ("c4e3714cc230", "VPBLENDVBrrr", "vpblendvb %xmm3, %xmm2, %xmm1, %xmm0"),
        ("62f1fe486f4701", "VMOVDQU64Zrm", "vmovdqu64 64(%rdi), %zmm0"),
        ("62f27d41900420", "VPGATHERDDZrm", "vpgatherdd (%rax,%zmm20), %zmm0 {%k1}"),
        ("62f1747858c2", "VADDPSZrrb", "vaddps {rz-sae}, %zmm2, %zmm1, %zmm0"),
        ("d55c01f8", "ADD64rr", "addq %r31, %r16"),
        ("62f4440439c8", "CCMP32rr", "ccmpel {dfv=of} %ecx, %eax"),
    ];
    let isa = Isa::x86_64();
    for (hex, opcode, text) in cases {
        let bytes = hex::decode(hex).unwrap();
        let inst = decode(&bytes).unwrap_or_else(|error| panic!("{hex}: {error}"));
        assert_eq!(
            (isa.opcode(inst.opcode()).name(), inst.size()),
            (opcode, bytes.len()),
            "{hex}"
        );
        assert_eq!(isa.text(&inst, Syntax::Att), text);
        let mut again = Vec::new();
        isa.encode(&inst, &mut again).unwrap();
        assert_eq!(again, bytes, "{text}");
    }
}

#[test]
fn prefixes_that_llvm_misreads_decode_as_the_cpu_runs_them() {
    let cases = [
        ("66d5996ec1", "movq %r25, %xmm0"),
        ("d51090", "xchgl %r16d, %eax"),
        ("d5108b042500010000", "movl 256, %eax"),
        ("66480f8400000100", "je 65536"),
        ("f364f290", "xacquire rep nop"),
    ];
    for (hex, text) in cases {
        let inst = decode(&hex::decode(hex).unwrap()).unwrap();
        assert_eq!(
            (2 * inst.size(), Isa::x86_64().text(&inst, Syntax::Att)),
            (hex.len(), text.to_owned())
        );
    }
}

#[test]
fn cut_and_invalid_bytes_are_told_apart() {
    let error = |hex| {
        Isa::x86_64()
            .decode(&hex::decode(hex).unwrap())
            .unwrap_err()
    };
    for hex in ["", "0f", "488b", "8b0510", "62f1fe", "48b8efcdab89674523"] {
        assert_eq!(error(hex), DecodeError::Truncated, "{hex}");
    }
    for hex in [
        "06",
        "0f04",
        "ffff",
        "8dc0",
        "c5f477",
        "66666666666666666666666666666690",
    ] {
        assert_eq!(error(hex), DecodeError::Invalid, "{hex}");
    }
}

#[test]
fn random_bytes_decode_alike_wherever_the_input_ends() {
    let mut dice = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = std::iter::repeat_with(|| dice.u8(..))
        .take(400_000)
        .collect();
    let isa = Isa::x86_64();
    let mut next = 0;
    for item in isa.decoder().iter(&bytes, 0) {
        assert_eq!(item.address, next);
        next += item.bytes.len() as u64;
        if let Ok(inst) = item.inst {
            assert_eq!(isa.decode(item.bytes), Ok(inst), "{:02x?}", item.bytes);
            assert_eq!(
                inst.operands().len(),
                isa.opcode(inst.opcode()).flat_operand_count()
            );
            assert!(!isa.text(&inst, Syntax::Intel).is_empty());
        }
    }
    assert_eq!(next, bytes.len() as u64);
}

#[test]
fn the_quick_way_agrees_with_the_general_one_on_every_opcode_byte() {
    let prefixes = [
        "", "66", "f3", "f2", "64", "2e", "6664", "66662e", "6666662e", "f364",
    ];
    let (isa, mut dice) = (Isa::x86_64(), fastrand::Rng::with_seed(2));
    for prefix in prefixes.map(|prefix| hex::decode(prefix).unwrap()) {
        for code in (0..512u16).cycle().take(512 * 40) {
            let mut bytes = prefix.clone();
            bytes.extend(dice.bool().then(|| dice.u8(0x40..0x50)));
            bytes.extend((code >= 256).then_some(0x0f));
            bytes.push(code as u8);
            bytes.resize_with(32, || dice.u8(..));
            // With fewer bytes than it loads, the quick way is not tried.
            let [quick, general] = [&bytes[..], &bytes[..20]]
                .map(|bytes| isa.decode(bytes).map(|inst| (inst, inst.size())));
            assert_eq!(quick, general, "{bytes:02x?}");
        }
    }
}

#[test]
fn a_cpu_decodes_only_what_it_has() {
    let isa = Isa::x86_64();
    let vaddps = [0xc5, 0xf4, 0x58, 0xc2];
    let on = |cpu| {
        isa.decoder_for(isa.cpu_named(cpu).unwrap().features())
            .decode(&vaddps)
    };
    assert!(on("haswell").is_ok());
    assert_eq!(on("nehalem"), Err(DecodeError::Invalid));
}
