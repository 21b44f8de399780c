import Simulation
import Testing

/// Histories of the simulator that are too rare for the seeds that every run plays.
@Suite struct LetterHistoryTests {
    @Test(arguments: [15187, 26854, 52895] as [UInt64])
    func aLookForAGapDoesNotStandInForASendKeysSecondLook(seed: UInt64) {
        #expect(throws: Never.self) { try LetterScenario.run(seed: seed) }
    }

    @Test(arguments: [27464, 57566] as [UInt64])
    func aWithdrawalIsStoredBeforeItsLastCopyIsFetched(seed: UInt64) {
        #expect(throws: Never.self) { try LetterScenario.run(seed: seed) }
    }

    @Test(arguments: [12254, 61332] as [UInt64])
    func aDayThatAWrongClockHidGetsALook(seed: UInt64) {
        #expect(throws: Never.self) { try LetterScenario.run(seed: seed) }
    }
}
