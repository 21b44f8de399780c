// swift-tools-version: 6.2
import PackageDescription

let package = Package(
    name: "Greeter",
    // Outside this repository: .package(url: "URL/OF/dyad", branch: "main")
    dependencies: [.package(name: "dyad", path: "../..")],
    targets: [
        .executableTarget(
            name: "Greeter",
            dependencies: [.product(name: "DyadKit", package: "dyad"), .product(name: "Noise", package: "dyad")])
    ]
)
