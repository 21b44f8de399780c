import Basics
import CSystem
import Glibc

/// The new program's process, as the old one sees it.
final class Successor {
    let pid: pid_t
    let control: Link
    /// Empty until the old program writes it. Both have it open.
    let snapshot: Int32

    init(_ program: Program, words: [Bytes], keeper: Link, listeners: [Int32], elders: [Int32]) throws(Failure) {
        guard elders.count <= Limits.elders else {
            throw Failure(
                .failed, .upgrade, "\(Limits.elders) earlier processes are still finishing their answers",
                remedy: "try again later")
        }
        let (near, far) = try Link.pair()
        defer { far.close() }
        let greeting = try Self.memoryFile("dyad-greeting")
        defer { close(greeting) }
        let contents = Greeting(
            program: program.path, input: InputFile.wholeInput, listenerCount: listeners.count, elderCount: elders.count
        )
        try Descriptor(greeting, name: "the new program").write(contents.encoded)
        lseek(greeting, 0, SEEK_SET)

        // With these two, every process that it starts stays ours to wait for.
        signal(SIGCHLD, SIG_DFL)
        dyad_adopt_orphans()
        let snapshot = try Self.memoryFile("dyad-snapshot")
        do {
            pid = try Subprocess.spawn(
                [program.path, Greeting.command] + words.map { String(systemBytes: $0) },
                inheriting: [0, 1, 2, far.socket, greeting, snapshot, keeper.socket] + listeners + elders)
        } catch {
            close(snapshot)
            throw error
        }
        control = near
        self.snapshot = snapshot
    }

    deinit { close(snapshot) }

    /// Ends it with its whole process group, and waits, so that nothing of it can still write to the snapshot. Returns
    /// how it ended, which tells something if it had ended by itself.
    func end() -> String {
        control.close()
        kill(-pid, SIGKILL)
        var status: Int32 = 0
        waitpid(pid, &status, 0)
        var reaped: pid_t
        repeat { reaped = waitpid(-pid, nil, 0) } while reaped > 0
        return status & 0x7f == 0 ? "exited with status \(status >> 8)" : "was ended by signal \(status & 0x7f)"
    }

    private static func memoryFile(_ name: String) throws(Failure) -> Int32 {
        let file = dyad_memory_file(name)
        guard file >= 0 else { throw .system("make a file in memory") }
        return file
    }
}
