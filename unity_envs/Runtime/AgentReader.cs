using System;
using System.Collections.Generic;
using System.Linq;
using MLAgentsTransfer.Core;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using Unity.MLAgents.Sensors.Reflection;
using UnityEngine;

namespace MLAgentsTransfer
{
    /// <summary>Describes the sensors and actuators that an enabled agent is using.</summary>
    static class AgentReader
    {
        /// <summary>Stands for the actions in Behavior Parameters, whose actuator changes its name with their number.</summary>
        const string k_OwnActuator = "Agent";

        public static AgentLayout Read(Agent agent) => new AgentLayout
        {
            behavior = agent.GetComponent<BehaviorParameters>().FullyQualifiedBehaviorName,
            sensors = Internals.SensorsOf(agent).Select(each => Describe(each, agent)).ToArray(),
            actuators = Names.InUnitysOrder(Internals.ActuatorsOf(agent), each => each.Name).Select(each => Describe(each, agent)).ToArray(),
        };

        static SensorLayout Describe(ISensor sensor, Agent agent)
        {
            var layout = new SensorLayout { name = sensor.GetName() };
            var frame = Internals.Unwrapped(sensor);
            var components = sensor is MarkedSensor
                ? agent.GetComponent<TeacherSensor>().ParkedComponents
                : Hierarchy.ComponentsUnder<SensorComponent>(agent.transform);
            var makers = components.Where(each => NameOfSensor(each) == frame.GetName()).ToList();
            // Of two with one name, neither is described, since their order is not defined.
            var maker = makers.Count == 1 ? makers[0] : null;
            if (maker is RayPerceptionSensorComponentBase rays)
            {
                layout.rays = new[]
                {
                    new RayLayout
                    {
                        tags = Filled(rays.DetectableTags), per_direction = rays.RaysPerDirection,
                        degrees = rays.MaxRayDegrees, alternating = rays.AlternatingRayOrder,
                    }
                };
            }
            else if (maker is GridSensorComponent grid)
            {
                layout.values = Filled(grid.DetectableTags);
            }
            else if (IsPlainMember(frame))
            {
                var (member, size) = (frame.GetName().Split('.').Last(), frame.GetObservationSpec().Shape[0]);
                layout.values = size == 1 ? new[] { member } : NamedObservations.Numbered(member, size);
            }
            return layout;
        }

        /// <summary>A grid sensor of another kind than OneHot may give its channels any meaning.</summary>
        static string NameOfSensor(SensorComponent component) =>
            component is RayPerceptionSensorComponentBase rays ? rays.SensorName
            : component is GridSensorComponent grid ? grid.SensorName + "-OneHot"
            : null;

        /// <summary>An [Observable] enum is not, since its flags move when a member is inserted.</summary>
        static bool IsPlainMember(ISensor sensor) =>
            sensor.GetType().Namespace == typeof(ObservableAttribute).Namespace && sensor.GetType().Name != "EnumReflectionSensor";

        static ActuatorLayout Describe(IActuator actuator, Agent agent)
        {
            var isOwn = actuator == Internals.OwnActuatorOf(agent);
            var (name, given) = (isOwn ? k_OwnActuator : actuator.Name, new ActionNames());
            ((isOwn ? agent : (object)actuator) as INamedActions)?.NameActions(given);
            var sizes = actuator.ActionSpec.BranchSizes ?? Array.Empty<int>();

            bool Fits(int named, int count, string what)
            {
                if (named != 0 && named != count)
                {
                    Debug.LogError(
                        $"NameActions of {name} names {named} {what}, but there are {count}, so those names are not sent. " +
                        "Give one name for each.", agent);
                }
                return named == count;
            }

            string[] Checked(IReadOnlyCollection<string> names, int count, string what) =>
                Filled(Fits(names.Count, count, what) ? names : (IEnumerable<string>)new string[count]);

            var branches = Fits(given.Branches.Count, sizes.Length, "branches") ? given.Branches : sizes.Select(_ => new BranchLayout());
            return new ActuatorLayout
            {
                name = name,
                continuous = Checked(given.ContinuousActions, actuator.ActionSpec.NumContinuousActions, "continuous actions"),
                branches = branches.Zip(sizes, (branch, size) => new BranchLayout
                {
                    name = branch.name ?? "", options = Checked(branch.options, size, $"options of '{branch.name}'")
                }).ToArray(),
            };
        }

        static string[] Filled(IEnumerable<string> names) => names?.Select(name => name ?? "").ToArray() ?? Array.Empty<string>();
    }
}
