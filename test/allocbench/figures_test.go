//go:build bench

package allocbench

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"
)

type figures struct {
	bursts, burstsTold, bare, podUpdates   []run
	alone, bareAlone                       run
	podUpdatesAlone                        run
	told                                   run
	nodesUsed                              int
	catchUp                                []time.Duration
	updatesBesideAlone, sustained, memory  float64
	ownerKilled, ownerPaused, leaderKilled time.Duration
}

// print returns the names of the targets that were missed.
func (f *figures) print(servers int) (missed []string) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer out.Flush()
	byRate := func(a, b run) int { return cmp.Compare(a.rate, b.rate) }
	slices.SortFunc(f.bursts, byRate)
	slices.SortFunc(f.burstsTold, byRate)
	slices.SortFunc(f.bare, byRate)
	slices.SortFunc(f.podUpdates, byRate)
	burst, bare, podUpdates, size := f.bursts[bursts/2], f.bare[bursts/2], f.podUpdates[bursts/2], servers/bursts

	fmt.Fprintf(out, "\n%d servers, %d cores, bursts of %d\tper second\tp50\tp99\trange\n", servers, runtime.NumCPU(), size)
	row := func(name string, r run, all ...run) {
		fmt.Fprintf(out, "%s\t%.0f\t%s\t%s\t", name, r.rate, millis(r.p50), millis(r.p99))
		if len(all) > 0 {
			fmt.Fprintf(out, "%.0f to %.0f", all[0].rate, all[len(all)-1].rate)
		}
		fmt.Fprintln(out)
	}
	row("Handover, 100 clients", burst, f.bursts...)
	row("the same, until the sidecars are told", f.burstsTold[bursts/2], f.burstsTold...)
	row("bare responder, 100 clients", bare, f.bare...)
	row("pod update, 100 clients", podUpdates, f.podUpdates...)
	row("Handover, 1 client", f.alone)
	row("bare responder, 1 client", f.bareAlone)
	row("pod update, 1 client", f.podUpdatesAlone)
	row("request to sidecar, paced", f.told)

	fmt.Fprintln(out, "\nFigure\tmeasured\ttarget\t")
	target := func(name, measured, wanted string, met bool) {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", name, measured, wanted, map[bool]string{true: "met", false: "MISSED"}[met])
		if !met {
			missed = append(missed, name)
		}
	}
	times, share, latency := burst.rate/podUpdates.rate, burst.rate/bare.rate, float64(f.alone.p50)/float64(f.bareAlone.p50)
	fewest := (size + nodeSize - 1) / nodeSize
	target("burst rate / pod updates'", fmt.Sprintf("%.1f times", times), "10 times", times >= 10)
	fmt.Fprintf(out, "burst rate / bare responder's\t%.0f%%\ttoward 50%%\t\n", 100*share)
	target("one client's p50 / bare responder's", fmt.Sprintf("%.2f times", latency), "2 times", latency <= 2)
	target("pods updated while the one client asks", fmt.Sprintf("%.0f a second", f.updatesBesideAlone), "45 a second", f.updatesBesideAlone >= 45)
	target("request to sidecar, p99", millis(f.told.p99), "100 ms", f.told.p99 < 100*time.Millisecond)
	target("nodes used by the first burst", fmt.Sprint(f.nodesUsed), fmt.Sprint(fewest), f.nodesUsed == fewest)
	target("back after kill -9 of the owner", seconds(f.ownerKilled), "5 s", f.ownerKilled <= 5*time.Second)
	target("back after the owner hangs", seconds(f.ownerPaused), "5 s", f.ownerPaused <= 5*time.Second)
	target("back after losing the NATS leader", seconds(f.leaderKilled), "15 s", f.leaderKilled <= 15*time.Second)
	fmt.Fprintf(out, "pods catch up with a burst\t%s\t\t\n", seconds(slices.Max(f.catchUp)))
	fmt.Fprintf(out, "allocator's memory, with every sidecar\t%.0f MiB\t\t\n", f.memory/(1<<20))
	fmt.Fprintf(out, "sustained, with replacement\t%.0f a second\t\t\n\n", f.sustained)
	return missed
}

func millis(d time.Duration) string  { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }
func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
