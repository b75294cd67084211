package cleanup

import "github.com/jobsweep/jobsweep/policy"

// newInventory starts an inventory that holds what the Report will need.
func (o *Options) newInventory() *policy.Inventory { return policy.NewInventory(o.Policy, o.Selector) }
