"""All the rows, and the ops that need none."""

import collections

from sweep import arrays, layers, maths, state

ROWS = collections.defaultdict(list)
for op, row in [*maths.ROWS, *arrays.ROWS, *layers.ROWS, *state.ROWS]:
    ROWS[op].append(row)

REASONS = {
    "TensorFlow's own kernel passes a tensor on, or looks at its shape": """
        DebugGradientIdentity EnsureShape Enter Exit Identity Merge NextIteration PreventGradient
        RefIdentity RefNextIteration StopGradient Switch _ArrayToList _ListToArray""",
    "It stands for a value that is never read": "FakeParam",
    "It makes a resource, and holds no numbers": "VarHandleOp",
    "It handles a list, which lives on the CPU": """
        EmptyTensorList TensorListConcatLists TensorListElementShape TensorListLength
        TensorListPushBack TensorListReserve TensorListResize""",
    "It hands on a dataset's elements": """
        AnonymousIterator AnonymousIteratorV2 AnonymousIteratorV3 DeleteIterator FinalizeDataset
        GeneratorDataset GetOptions IteratorFromStringHandleV2 IteratorGetNext
        IteratorGetNextAsOptional IteratorGetNextSync IteratorToStringHandle IteratorV2 MakeIterator
        OptionalFromValue OptionalGetValue OptionalHasValue OptionalNone OptionsDataset
        PrefetchDataset""",
    "Its kernel only refuses to run": """
        CollectiveAllToAllV2 CollectiveAllToAllV3 CollectiveBcastRecv CollectiveBcastRecvV2
        CollectiveBcastSend CollectiveBcastSendV2 CollectiveGather CollectiveGatherV2
        CollectiveInitializeCommunicator CollectiveReduce CollectiveReduceScatterV2
        CollectiveReduceV2 CollectiveReduceV3""",
    "It numbers a group of devices": "CollectiveAssignGroupV2",
    "Only a rewrite of a graph makes it: see test_parallel_stack": """
        _ParallelConcatStart _ParallelConcatUpdate""",
    "The CPU has no kernel to compare with": """
        SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2""",
    "XLA defines it: the CPU has no kernel, or one that runs the same lowering": """
        AssignVariableXlaConcatND ReadVariableXlaSplitND XlaAllReduce XlaBroadcastHelper
        XlaCallModule XlaConcatND XlaConv XlaConvV2 XlaCustomCall XlaCustomCallV2 XlaDequantize
        XlaDot XlaDotV2 XlaDynamicSlice XlaDynamicUpdateSlice XlaEinsum XlaGather XlaIf
        XlaKeyValueSort XlaOptimizationBarrier XlaPad XlaRecv XlaReduce XlaReducePrecision
        XlaReduceScatter XlaReduceWindow XlaRemoveDynamicDimensionSize XlaReplicaId
        XlaRngBitGenerator XlaScatter XlaSelectAndScatter XlaSelfAdjointEig XlaSend XlaSetBound
        XlaSetDynamicDimensionSize XlaSharding XlaSort XlaSplitND XlaSpmdFullToShardShape
        XlaSpmdShardToFullShape XlaSvd XlaVariadicReduce XlaVariadicReduceV2 XlaVariadicSort
        XlaWhile""",
}
NOT_SWEPT = {op: reason for reason, ops in REASONS.items() for op in ops.split()}
