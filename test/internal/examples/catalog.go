package examples

import "github.com/handover-dev/handover/test/internal/programs"

// needs lists the programs that each folder of deploy/examples runs: a
// programs.Package, or a programs.Main for a main package of this repository.
var needs = map[string][]programs.Source{
	"jetstream":    {programs.NATSServer},
	"availability": {programs.NATSServer},
	"valkey":       {programs.Valkey},
	"http":         {programs.Main{Command: "blobs", Dir: "deploy/examples/http/blobs"}},
	"fleet":        {programs.Main{Command: "arena", Dir: "deploy/examples/fleet/arena"}},
	"partitions":   {programs.Main{Command: "kv", Dir: "deploy/examples/partitions/kv"}},
	"yurt":         {programs.YurtHub},
	"yugabyte":     {programs.Main{Command: "yugabyte-simulator", Dir: "test/cmd/yugabyte-simulator"}},
}
