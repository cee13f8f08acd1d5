// The few classes that a scheduling model is made of. The test appends x86's opcodes.
class Itinerary; def NoItinerary : Itinerary; def instrs; def instregex;
class SchedReadWrite; class SchedWrite : SchedReadWrite;
class Instruction<list<SchedReadWrite> rw> { list<SchedReadWrite> SchedRW = rw; Itinerary Itinerary = NoItinerary; }
class SchedMachineModel {
  int IssueWidth = -1; int MicroOpBufferSize = -1; int LoadLatency = -1; int MispredictPenalty = -1;
  bit FullInstRWOverlapCheck = 1;
}
class Owned { SchedMachineModel SchedModel = ?; }
class Kind;
class ProcResourceUnits<Kind kind, int units> : Owned { Kind Kind = kind; int NumUnits = units; Kind Super = ?; int BufferSize = -1; }
class ProcResource<int units> : Kind, ProcResourceUnits<!cast<Kind>(NAME), units>;
class ProcResGroup<list<ProcResource> members> : Kind, Owned { list<ProcResource> Resources = members; int BufferSize = -1; }
class ProcWriteResources<list<Kind> kinds> : Owned {
  list<Kind> ProcResources = kinds; list<int> ReleaseAtCycles = []; list<int> AcquireAtCycles = [];
  int Latency = 1; int NumMicroOps = 1;
  bit BeginGroup = 0; bit EndGroup = 0; bit Unsupported = 0; bit SingleIssue = 0; bit RetireOOO = 0;
}
class WriteRes<SchedWrite write, list<Kind> kinds> : ProcWriteResources<kinds> { SchedWrite WriteType = write; }
class SchedWriteRes<list<Kind> kinds> : SchedWrite, ProcWriteResources<kinds>;
class SchedRead : SchedReadWrite; def ReadDefault : SchedRead;
class SchedReadAdvance<int cycles> : SchedRead, Owned {
  int Cycles = cycles; list<SchedWrite> ValidWrites = []; list<int> CycleTunables = []; bit Unsupported = 0;
}
class InstRW<list<SchedReadWrite> rw, dag set> : Owned { list<SchedReadWrite> OperandReadWrites = rw; dag Instrs = set; }
class Test; class MCTrue : Test; def NoSchedPred : MCTrue;
class CheckSameRegOperand<int a, int b> : Test { int FirstIndex = a; int SecondIndex = b; }
class SchedVar<Test test, list<SchedReadWrite> selected> { Test Predicate = test; list<SchedReadWrite> Selected = selected; }
class SchedVariant : Owned { bit Variadic = 0; }
class SchedWriteVariant<list<SchedVar> cases> : SchedWrite, SchedVariant { list<SchedVar> Variants = cases; }
class Processor<string name, SchedMachineModel model> {
  string Name = name; SchedMachineModel SchedModel = model; list<Test> Features = []; list<Test> TuneFeatures = [];
}
class Counters<list<string> names> { list<string> Names = names; }
class PfmCountersBinding<string cpu, Counters counters> { string CpuName = cpu; Counters Counters = counters; }
def WriteALU : SchedWrite;
