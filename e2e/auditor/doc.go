// Package auditor is the soak's model of what ttlgc promises. It keeps the history of a cluster from etcd's own log of changes,
// and judges each deletion against that. It restates the manual for the forms that the soak writes, and imports nothing of ttlgc.
//
// An object's own state is judged exactly, by the order of etcd's revisions. No precondition can cover another object, so a deletion is
// right if it would be under any version that such an object had within the Auditor's lateness.
package auditor
