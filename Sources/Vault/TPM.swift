import Basics
import Glibc
import Primitives

/// Sealing to a TPM 2.0 through tpm2-tools, which find it by `TPM2TOOLS_TCTI` or at /dev/tpmrm0. The secret passes
/// only through pipes; the files hold what only that TPM can open.
enum TPM {
    static func seal(_ secret: Secret) throws(Failure) -> Fields {
        try withPrimary { folder throws(Failure) in
            let (reading, writing) = try Subprocess.pipe()
            defer { close(reading) }
            try? Descriptor(writing, name: "").write(secret.revealed)
            close(writing)
            try run(
                [
                    "tpm2_create", "-C", folder + "/primary", "-i", "-", "-u", folder + "/public", "-r",
                    folder + "/private",
                ], input: reading)
            var blobs = Fields()
            blobs.add(1, try Files.read(folder + "/public", limit: 8192))
            blobs.add(2, try Files.read(folder + "/private", limit: 8192))
            return blobs
        }
    }

    static func unseal(_ blobs: Fields) throws(Failure) -> Secret {
        try withPrimary { folder throws(Failure) in
            try Files.write(blobs[1] ?? [], to: folder + "/public")
            try Files.write(blobs[2] ?? [], to: folder + "/private")
            try run([
                "tpm2_load", "-C", folder + "/primary", "-u", folder + "/public", "-r", folder + "/private", "-c",
                folder + "/object",
            ])
            return Secret(copying: try run(["tpm2_unseal", "-c", folder + "/object"]))
        }
    }

    static func failure(_ why: String) -> Failure {
        Failure(
            .refused, "tpm", "the TPM cannot be used for this home's device secret: \(why)",
            remedy:
                "check that you may use /dev/tpmrm0 (the tss group); a home that was sealed opens only with the same TPM"
        )
    }

    /// The primary key is made again each time, from the TPM's own seed, so nothing is stored in the TPM.
    private static func withPrimary<Value>(_ body: (String) throws(Failure) -> Value) throws(Failure) -> Value {
        let folder = try Files.makeTemporaryDirectory()
        defer { try? Files.remove(folder) }
        try run(["tpm2_createprimary", "-C", "o", "-g", "sha256", "-G", "ecc256:aes128cfb", "-c", folder + "/primary"])
        return try body(folder)
    }

    @discardableResult
    private static func run(_ words: [String], input: Int32 = -1) throws(Failure) -> Bytes {
        let deadline = System.now + .seconds(20)
        let (status, output) = try Subprocess.capture(words, input: input, package: "tpm2-tools", until: deadline)
        // Without a resource manager, each step's objects stay loaded, and a TPM holds only three.
        _ = try? Subprocess.capture(["tpm2_flushcontext", "-t"], package: "tpm2-tools", until: deadline)
        guard status == 0 else { throw failure("\(words[0]) failed") }
        return output
    }
}
