import CSystem
import Glibc

/// A private file that has no name until it is whole, so an interruption leaves nothing behind. Where a file system
/// cannot do that, it has a draft's name meanwhile.
package final class DraftFile {
    /// How much may wait for the disk, so that the final sync is short.
    private static let writebackSize: Int64 = 8 << 20

    package let path: String
    package private(set) var size: Int64 = 0
    private let file: Int32
    private var isNamed: Bool

    package init(path: String) throws(Failure) {
        let unnamed = dyad_open_unnamed(Files.parent(of: path))
        if unnamed < 0 { unlink(path + Files.draftSuffix) }
        let file =
            unnamed >= 0 ? unnamed : open(path + Files.draftSuffix, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
        guard file >= 0 else { throw .system("write to \(Files.parent(of: path))") }
        (self.path, self.file, isNamed) = (path, file, unnamed < 0)
    }

    deinit {
        close(file)
        if isNamed { unlink(path + Files.draftSuffix) }
    }

    package func append(_ bytes: ArraySlice<UInt8>) throws(Failure) {
        try Descriptor(file, name: Files.parent(of: path)).write(bytes)
        let before = exchange(&size, with: size + Int64(bytes.count))
        if before / Self.writebackSize != size / Self.writebackSize { dyad_start_writeback(file) }
    }

    /// Syncs it and gives it its name, in place of any file that had it.
    package func finish(clearingTimes: Bool = false) throws(Failure) {
        if clearingTimes { futimens(file, [timespec(), timespec()]) }
        func link(as name: String) -> Bool {
            linkat(AT_FDCWD, "/proc/self/fd/\(file)", AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0
        }
        let (directory, draft) = (Files.parent(of: path), path + Files.draftSuffix)
        guard fsync(file) == 0 else { throw .system("write to \(directory)") }
        if isNamed || !link(as: path) {
            isNamed = isNamed || link(as: draft)
            guard isNamed, rename(draft, path) == 0 else { throw .system("write to \(path)") }
            isNamed = false
        }
        try Files.sync(directory: directory)
    }
}
