package service

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// rollCallInterval is how often a replica looks whether one that holds keys has died.
const rollCallInterval = time.Second

// standBy has the loops look again at the keys that others hold, whenever one of those has gone.
func (i *instance) standBy(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if i.standby.RollCall(ctx) {
			for _, loop := range i.loops {
				loop.wakeOthersKeys()
			}
		}
	}, rollCallInterval)
}
